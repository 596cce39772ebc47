"""Takes containers into a call's heap and out of it."""
