"""Takes a call through the compiler, the cache and the runtime."""
