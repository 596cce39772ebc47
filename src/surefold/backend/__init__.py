"""IR to LLVM text, for CPUs and for CUDA."""
