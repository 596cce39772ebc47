"""The library, written in the kernel language. Its indexing and its `prange`s are trusted."""
