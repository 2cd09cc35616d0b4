"""Runs scraping jobs: a job's YAML goes in, and rows come out. Nothing here opens the database.

`loading.load.load_job` reads and checks a job. `run.run_job` runs it, with the cache, queries and
secrets that a `runtime.context.Host` lends it.
"""
