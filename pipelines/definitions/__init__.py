"""The parts of a job's YAML as plain, typed data: options, settings and dataDefs."""
