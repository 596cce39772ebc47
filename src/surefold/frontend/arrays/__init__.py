"""Arrays as index maps over buffers, and array expressions as functions of the index."""
