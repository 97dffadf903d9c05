"""The Python API. Import it from `chatledger`."""
