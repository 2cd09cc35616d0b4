"""From log entries to tables."""
