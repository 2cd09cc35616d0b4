"""The SQLite file: an append-only log, and the tables that are made from it.

Open it with `store.open.open_store`, and write to it with `store.write.batch.open_batch`.
"""
