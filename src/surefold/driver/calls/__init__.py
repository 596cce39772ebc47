"""From a Python call to compiled code, and back."""
