"""`str`, for strings that are known only as the code runs."""
