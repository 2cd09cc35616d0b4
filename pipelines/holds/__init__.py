"""Keeps a damaged run from replacing good rows.

`summariser` counts what a run found into a `summary`, and `judge` compares that with the last one.
"""
