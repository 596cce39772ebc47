"""A function's syntax tree, from its text or its bytecode."""
