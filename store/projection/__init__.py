"""Making tables from the log: in place, staged out of sight, or derived from other tables."""
