"""The `addresses` table, and finding addresses in it.

`table` derives it from a register's tables, and `derived.py` plugs that into the store. Its first
load is not logged, but every later change is an event. `search` completes what is being typed,
`match` finds the one address that a text means, and `text` has the spelling rules that they share.
"""
