"""Lists, dicts and sets on the "python" device."""
