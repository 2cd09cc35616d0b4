"""Replication of the address register and its neighbours from Datafordeleren's file service.

`model` declares the registers, and `source` syncs each with `dar_sync` or `entity_sync`. There,
`plan` chooses files, `downloads` fetches them, `entity_files` reads them, `timeline` picks each
object's current row, and `loader` logs what differs.
"""
