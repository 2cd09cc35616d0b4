"""A loaded job, what its steps can use while it runs, and where its rows end up."""
