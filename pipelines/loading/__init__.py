"""From a job's YAML to a checked Job. Every problem is reported with its file and line."""
