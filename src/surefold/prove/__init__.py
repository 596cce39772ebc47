"""What is known about a program: ranges, aliases, bounds, races."""
