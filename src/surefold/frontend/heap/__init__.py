"""Containers and other objects that live on the heap."""
