"""Running parsers outside the daemon's own process."""
