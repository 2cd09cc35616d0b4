"""Dropped documents and their bills."""
