"""What expressions stand for while compiling, and the operations on them."""
