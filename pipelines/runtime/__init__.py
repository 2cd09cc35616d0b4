"""A loaded job, what its steps can use while it runs, and where its rows end up.

`job.Job` is the definition. `context` has the Host that lends services, the Run that all steps
share, and each step's Context. Rows go to `table.ResultTable`, and lines to `files.Outputs`.
"""
