"""Rewrites of whole loops."""
