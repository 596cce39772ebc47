"""Which operations touch the same element or variable, in which iterations, and what that forbids.

`subscripts` compares two accesses, for the prover and the transformations alike. `graph` finds all the
dependences of a nest with their distances, and `legality` asks whether its loops may be reordered.
"""
