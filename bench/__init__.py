"""Benchmarks on made-up data: `python -m bench --help`."""
