"""Skewing, for a nest in which each iteration waits for the one before, as in a table of dynamic programming.

If each row starts a little behind the one above, iterations of different rows are independent. `tables` finds
how far, `bands` runs several rows at once on one core, and `wavefronts` shares tiles among threads.
"""
