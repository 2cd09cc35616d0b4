"""SQLite itself: a connection and its transactions, locks, and bulk inserts."""
