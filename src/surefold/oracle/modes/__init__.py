"""The other arithmetic that a kernel may ask for: wrapping integers, and `fastmath`."""
