"""Compiles for GPUs: the program's scalars and outer loops stay host code, which launches kernels."""
