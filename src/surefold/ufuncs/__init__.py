"""The `@ufunc` and `@gufunc` decorators."""

from surefold.ufuncs.objects import Gufunc, Ufunc, gufunc, ufunc

__all__ = ["Gufunc", "Ufunc", "gufunc", "ufunc"]
