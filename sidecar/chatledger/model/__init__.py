"""Records and errors. This package imports no other part of chatledger."""
