"""Replication of DAR, the address register, from Datafordeleren's file service.

`source` runs a sync: `plan` chooses files, `downloads` fetches them, `entity_files` reads them,
`timeline` picks each object's current row, and `loader` logs what differs.
"""
