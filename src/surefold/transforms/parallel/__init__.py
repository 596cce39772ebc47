"""Shares loops among threads."""
