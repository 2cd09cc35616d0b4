"""Making `addresses` and its indexes from a source's tables, and keeping them true."""
