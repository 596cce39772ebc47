"""Tables, and columns of times, decimals, labels or nulls. `interop.tabular` opens them for each call."""
