"""Replication of DAR, the address register, from Datafordeleren's file service."""
