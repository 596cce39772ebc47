"""Threads, memory and loaded machine code. Knows no IR."""
