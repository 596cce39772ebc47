"""Plain data and small services that every other package may use."""
