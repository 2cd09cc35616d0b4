"""Reading bills for a person: sums by month, what to look at, and lists to leaf through."""
