"""The register as DAWA's replication API shows it: entities, transactions and events."""
