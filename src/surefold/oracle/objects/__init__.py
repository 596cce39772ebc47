"""Objects and records on the "python" device."""
