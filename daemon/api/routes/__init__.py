"""The routes of DAWA's API, a file for each group, and the shapes and filters that they share."""
