"""The structured, typed intermediate form that every pass reads."""
