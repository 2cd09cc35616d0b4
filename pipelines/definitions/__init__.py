"""From a job's YAML to checked objects. Every problem is reported with its file and line."""
