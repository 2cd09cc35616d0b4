"""What notification rules need of the store: conditions, positions and `health`."""
