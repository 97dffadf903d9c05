"""Identity, consent, privacy and retention, as pure functions: no file, clock or database."""
