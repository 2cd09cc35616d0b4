"""The `addresses` table: derived from a register's tables, and not itself logged."""
