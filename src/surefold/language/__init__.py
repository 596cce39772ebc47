"""Names that users write in kernels, as they behave in plain Python."""
