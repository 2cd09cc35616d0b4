"""The only way to write: batches of changes to streams."""
