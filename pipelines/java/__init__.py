"""Java's date patterns and regular expressions, which jobs of both forms are written with."""
