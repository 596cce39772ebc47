import numpy as np

from fuzz.outcomes import difference
from fuzz.variants import PATCHES, Variant


def assert_agree(function, *arguments, variants=tuple(PATCHES)):
    """Every variant, alone and on threads, does what the "python" device does."""
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    expected = Variant(function, "python").outcome(arguments, arrays)
    for name in variants:
        variant = Variant(function, name)
        for options in ({"workers": 1}, {"workers": 3, "chunk_size": 40}):
            problem = difference(variant.outcome(arguments, arrays, **options), expected, same_words=False)
            assert problem is None, f"{name}, {options}: {problem}"
