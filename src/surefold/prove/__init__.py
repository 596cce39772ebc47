"""Proves bounds, freedom from races, termination and associativity."""
