"""DAWA's API over HTTP. `app.py` puts the routes together."""
