"""Runs a sequence of loops or array statements, or several steps of it, a few rows of each at a time.

A stage is a loop over rows. If every stage touches only rows at fixed distances from its own, each can stay a
few rows behind those before it, and finds their results still in the cache. That one schedule is fusion with
sliding windows, for a pipeline; tiling in time, for a repeated sweep; and, if the distances are all zero, the
row loop moved outermost.

| Module | Job |
|---|---|
| `groups` | Finds the sequences, and puts each new version beside its original |
| `sequences` | Separates the stages from the scalar code between them, and makes the stages uniform |
| `footprints` | Says which row of which array each access touches |
| `fusion` | Joins stages that go through the same elements, and removes the arrays between them |
| `lags` | Says how far behind each stage must stay |
| `windows` | Keeps only the last few rows of a temporary array |
| `strips` | Builds the loops |
"""
