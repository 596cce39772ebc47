"""Facts about a program, shared by the prover and the transformations."""
