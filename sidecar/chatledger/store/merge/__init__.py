"""Reads another ledger, and copies its facts and tombstones into this one."""
