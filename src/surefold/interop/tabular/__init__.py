"""Tables, and the columns and scalars that are more than plain numbers, opened for compiled code."""
