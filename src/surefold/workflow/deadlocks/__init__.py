"""Decides, before a run, whether a graph can deadlock."""
