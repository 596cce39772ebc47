"""The calls and methods of `sf.ufunc` and `sf.gufunc`. The "python" device runs this text too."""
