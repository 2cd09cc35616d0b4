"""HTTP for pipelines and register sources alike: deadlines, an address check and retries."""
