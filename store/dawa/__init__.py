"""The register as DAWA shows it: the queries behind its address API and its replication API.

Each request reads through a `connection.RegisterConnection`. `listing`, `finding`, `places` and
`past` answer the address API. `upstream` answers replicas, from the `entities` that are derived
from DAR.
"""
