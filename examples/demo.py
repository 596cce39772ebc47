"""The primitives on twenty million payments, beside NumPy."""

import timeit

import numpy as np

import surefold as sf


def show_wrong_answer_avoided(cents):
    print("Converting cents to hundredths of a cent, in int32:")
    wrapped = cents * 100
    print(f"  NumPy     returns {np.count_nonzero(wrapped < 0):,} negative payments, and says nothing")
    try:
        sf.map(lambda amount: amount * 100, cents)
    except OverflowError as error:
        print("  Surefold  raises OverflowError:", str(error).replace("\n", "\n    "))
    totals = np.array([2**63 - 1, 1])
    print(f"\nThe sum of {totals.tolist()}:\n  NumPy     {totals.sum()}\n  Surefold  {sf.sum(totals)}\n")


def milliseconds(call):
    return 1000 * min(timeit.repeat(call, number=1, repeat=5))


def show_timings(cents):
    jobs = {
        "sum": (lambda: cents.sum(), lambda: sf.sum(cents)),
        "map": (lambda: cents + cents // 5, lambda: sf.map(lambda v: v + v // 5, cents)),
        "reduce": (lambda: (cents % 1000).max(), lambda: sf.reduce(lambda m, v: max(m, v % 1000), cents, 0)),
        "cumsum": (lambda: cents.cumsum(), lambda: sf.cumsum(cents)),
        "filter": (lambda: cents[cents % 2 == 0], lambda: sf.filter(lambda v: v % 2 == 0, cents)),
    }
    print(f"{len(cents):,} elements{'NumPy':>10}{'Surefold':>12}")
    for name, (theirs, ours) in jobs.items():
        assert np.array_equal(theirs(), ours())
        numpy, surefold = milliseconds(theirs), milliseconds(ours)
        print(f"  {name:<15}{numpy:9.1f} ms{surefold:9.1f} ms{numpy / surefold:8.1f}x")


if __name__ == "__main__":
    payments = np.random.default_rng(0).lognormal(9, 2, 20_000_000).clip(1, 4e7).astype(np.int32)
    show_wrong_answer_avoided(payments)
    show_timings(payments)
