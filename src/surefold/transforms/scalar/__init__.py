"""Rewrites of operations and branches."""
