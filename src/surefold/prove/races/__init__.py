"""Whether a loop's iterations are independent, at compile time or by a test at run time."""
