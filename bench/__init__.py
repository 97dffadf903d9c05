"""Benchmarks, one to a module. docs/performance.md has the method and the figures."""
