"""What notification rules need of the store: conditions, positions, backlogs and `health`."""
