"""Writing to the store. Every change goes through `batch.open_batch`."""
