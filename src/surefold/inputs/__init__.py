"""The Python objects that a compile reads, and what it assumes of each."""
