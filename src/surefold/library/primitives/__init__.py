"""Maps, reductions, scans and filters."""
