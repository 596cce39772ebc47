"""`np.linalg`. The "python" device runs this same text, and so gets the same bits."""
