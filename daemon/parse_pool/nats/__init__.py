"""Remote parser workers, on NATS request and reply."""
