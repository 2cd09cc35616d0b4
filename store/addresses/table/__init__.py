"""Making `addresses` and its indexes from a source's tables, and keeping them true.

`build.py` makes them whole, `update.py` follows a batch, and `history.py` tells one address's past.
"""
