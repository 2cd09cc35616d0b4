"""The address register's sources, behind the interface in `base`."""
