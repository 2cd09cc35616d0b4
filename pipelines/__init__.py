"""Step definitions in, rows out. No database.

`loading.load.load_job` reads and checks a job, and `run.run_job` runs it with what a Host provides.
"""
