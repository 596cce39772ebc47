"""Control flow that leaves a frame and comes back: recursion, exceptions and generators."""
