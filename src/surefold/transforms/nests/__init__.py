"""The loop-nest optimiser. `optimiser` chooses among the transformations, which change no bit of a result."""
