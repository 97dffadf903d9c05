"""Continue's sessions, which its extensions and its CLI save in the same form."""
