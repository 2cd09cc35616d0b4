"""The register as DAWA shows it: the queries behind its address API and its replication API."""
