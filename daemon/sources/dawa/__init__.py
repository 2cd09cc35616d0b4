"""Replication from a server that speaks DAWA's protocol."""
