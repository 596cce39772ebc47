"""Parts of the standard library."""
