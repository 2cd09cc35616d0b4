"""Fetching the address register into the store, from Datafordeleren or from a DAWA server.

`syncing.sync` runs one source. Each source has a folder, and implements `base.Source`.
"""
