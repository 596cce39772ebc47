"""Skewing, for a nest in which each iteration waits for the one before, as in a table of dynamic programming.

If each row starts a little behind the one above, iterations of different rows are independent.

| Module | Job |
|---|---|
| `skewer` | Chooses a form, and puts it beside the original |
| `swaps`, `branches` | Bring two swapped rows, and branches on the data, into the plain form |
| `tables` | Finds how far behind each row must stay |
| `wavefronts` | Shares tiles among threads |
| `bands`, `rows` | Run several rows of a tile at once |
| `forwarding`, `diagonals` | Pass values from row to row: in variables, or for lanes |
"""
