"""Random draws with state. `library.draws` has the algorithms."""
