"""IR to IR: simplify, recognise reductions, choose lanes."""
