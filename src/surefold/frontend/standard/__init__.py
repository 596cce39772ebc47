"""Rules for parts of the standard library. `frontend.table` imports each when it is first needed."""
