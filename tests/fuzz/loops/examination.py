"""What must hold of each run of a program of loops.

Plain scalar code is the reference. It is compared with the "python" device, and each variant with it.
"""

import ast
import functools
import random
import re
import runpy
from unittest import mock

import numpy as np

import surefold as sf
from fuzz.judge import FILE, Disagreement
from fuzz.loops import arguments, claims, costs, tracing
from fuzz.loops.expressions import ELEMENTARY
from fuzz.outcomes import changed_elements, difference
from fuzz.variants import named_variant
from surefold.oracle.grids import elementwise
from surefold.oracle.library import REPLACEMENTS
from surefold.oracle.scalars import from_numpy, to_numpy

ROTATION = (
    *("quick-eager", "quick-256", "default", "quick-512", "checked", "emulator"),
    *("specialised", "quick-default", "eager", "strict", "hosted"),
)

# In the units of `costs.steps`. The oracle is asked about a longer run with the chance that makes it cost as
# much on average.
_ORACLE_BUDGET = 25_000
_MOST_ON_DEVICE = {"emulator": 30_000, "hosted": 1500}
_PROVING_OTHERWISE = "checked", "strict"
_SCHEDULES = (
    {"workers": 1},
    {"workers": 2, "chunk_size": 48},
    {"workers": 3, "chunk_size": 7},
    {"workers": 5},
)


def summary(tally):
    def share(key, of="runs"):
        return f"{100 * tally[key] / max(tally[of], 1):.0f}%"

    return (
        f"{share('lanes', 'programs')} had lanes, {share('threads', 'programs')} threads,"
        f" and {tally['races']} a confirmed race; strict accepted {tally['accepted']} of {tally['strict']};"
        f" of {tally['runs']} runs, {share('completed')} raised nothing, the oracle judged {share('oracle')},"
        f" and {tally['excused']} differed as the docs allow"
    )


def examine(case, names, hearing):
    with mock.patch.dict(REPLACEMENTS, _compiled_elementary()):
        _Examination(case, names, hearing).conduct()


@functools.cache
def _compiled_elementary():
    """The oracle borrows these, whose last bits are ours, so that it can judge all that is done with them."""

    def borrowed(ufunc):
        kernel = sf.kernel(lambda v: ufunc(v), device="cpu")
        return functools.partial(elementwise, lambda v: from_numpy(v.dtype.type(kernel(to_numpy(v)))))

    return {getattr(np, name): borrowed(getattr(np, name)) for name in ELEMENTARY}


class _Examination:
    def __init__(self, case, names, hearing):
        self.case, self.hearing, self.tally = case, hearing, hearing.tally
        self.source, self.parameters = case.source, case.parameters
        self._steps = costs.steps(case)
        hearing.path.write_text(self.source)
        kernel = runpy.run_path(str(hearing.path))["kernel"]
        chosen = dict.fromkeys(["python", "scalar", *names])
        self.python, self.scalar, *self.others = (named_variant(kernel, name) for name in chosen)

    def conduct(self):
        for run in self.case.runs:
            self.run, self.made, self._trace = run, arguments.make(self.parameters, run), None
            reference = self._outcome(self.scalar, workers=1)
            if reference.error == "RaceError":
                self.tally.update(races=1)
                return
            self.is_traceable = self.case.exact and self._can_afford_oracle()
            self.tally.update(runs=1, completed=not reference.error, oracle=self.is_traceable)
            self.left_by_oracle = self._consult_oracle(reference) if self.is_traceable else []
            self._check_arrays(self.scalar, reference)
            for position, variant in enumerate(self.others[:]):
                for options in self._schedules(variant, position):
                    if variant in self.others:
                        self._compare(variant, options, reference)
        strict = [variant for variant in self.others if variant.name == "strict"]
        self.tally.update(strict=len(strict), accepted=sum(variant.is_accepted for variant in strict))
        self.tally.update(lanes=any(v.has_lanes for v in self.others), threads=self.scalar.has_threads)

    def _fail(self, variant, signature, details):
        raise Disagreement(signature, variant.name, self.run, details)

    def _outcome(self, variant, **options):
        self.hearing.starting(variant.name, self.run)
        found = variant.outcome(*self.made, **options)
        if variant is self.python or not found.error:
            return found
        if found.error == "RaceError":
            if not claims.is_true_race(self.case, found.message, self.hearing.path):
                self._fail(variant, "a RaceError with no race", found.message)
        elif (
            found.error.endswith("CompileError") or FILE not in found.message
        ):  # A program's own name its file.
            words = re.sub(r"[0-9]", "", found.message)[:30]
            self._fail(variant, f"{found.error} at {found.place}, {words}", found.message)
        return found

    def _can_afford_oracle(self):
        cost = self._steps(self.run)
        is_alone = len(self.case.runs) == 1  # As it is while the case is shrunk.
        return (
            self.hearing.thorough or is_alone or random.Random(self.run.seed).random() * cost < _ORACLE_BUDGET
        )

    def _traced(self):
        self._trace = self._trace or tracing.stores_and_faults(self.source, self.made, self.hearing.path)
        return self._trace

    def _left_64_bits(self, variant, outcome):
        """Whether it is the overflow that the docs permit. That is believed only once it is confirmed."""
        if not claims.says_it_left_64_bits(outcome):
            return False
        if claims.truly_left_64_bits(outcome, self.source, self.made, self.hearing.path, self.is_traceable):
            return True
        expected = self._outcome(self.python)  # The value may be inside a function, which then raises too.
        is_inside = expected.error == "OverflowError" and expected.line in outcome.lines
        if not is_inside and not claims.is_wrong_twice(outcome, expected):
            self._fail(variant, "an overflow of 64 bits with no such value", outcome.message)
        return True

    def _consult_oracle(self, reference):
        """Gives the arrays as the oracle left them."""
        if self._left_64_bits(self.scalar, reference):
            return []  # The oracle's integers have no limit, so it goes on, and they may grow without one.
        expected = self._outcome(self.python)
        problem = difference(reference, expected, same_words=False)
        if not problem and reference.error and expected.line not in reference.lines:
            problem = f"{reference}\nbut expected, on another line, {expected}"
        if problem:
            if not claims.is_another_fault_of_several(reference, expected, self.source, self._traced):
                self._fail(self.scalar, f"{reference.error} for {expected.error}", problem)
            self.tally.update(excused=1)
        return expected.storage

    def _compare(self, variant, options, reference):
        found = self._outcome(variant, **options)
        if variant.name in _PROVING_OTHERWISE and found.error == "RaceError":
            self.others.remove(variant)  # Whether a race lies behind a failing check depends on the proofs.
            return
        if variant.name == "strict" and variant.is_accepted:
            for outcome in (reference, found):
                if broken := claims.broken_proof(outcome, self.source):
                    self._fail(variant, f"strict=True accepts a kernel that {broken}", str(outcome))
        self._check_arrays(variant, found)
        pair = found, reference
        if variant.name in _PROVING_OTHERWISE:
            if self._left_64_bits(variant, found) or self._left_64_bits(self.scalar, reference):
                return  # Which values are limited depends on what was proved.
            pair = map(_without_steps, pair)
        elif variant.name in _MOST_ON_DEVICE:
            pair = (_without_indices(outcome, _short_pranges(self.source)) for outcome in pair)
        if problem := difference(*pair, same_words=True):
            self._fail(variant, f"{found.error} for {reference.error}", f"{options}: {problem}")

    def _check_arrays(self, variant, found):
        """After a failure, each element holds its old value or one that the kernel computed for it."""
        if not found.error:
            return
        owners = [
            p for p in self.parameters if p.axes and p.overlaps not in {q.name for q in self.parameters}
        ]
        outputs = {name for p in self.parameters if p.role == "output" for name in (p.name, p.overlaps)}
        for position, (owner, before) in enumerate(zip(owners, self.made[1], strict=True)):
            after = found.storage[position]
            changed = changed_elements(after, before)
            if owner.name in outputs:
                if not self.is_traceable:
                    continue
                if self.left_by_oracle and changed.size:
                    changed = np.intersect1d(changed, changed_elements(after, self.left_by_oracle[position]))
                changed = [at for at in changed if not self._was_computed(before, at, after[at])]
            if len(changed):
                details = f"{owner.name}'s storage has {after[changed[0]]!r} at {changed[0]}, after {found}"
                self._fail(variant, "a failed kernel leaves a value that it never computed", details)

    def _was_computed(self, array, position, value):
        address, trace = array.ctypes.data + int(position) * array.itemsize, self._traced()
        return address in trace.unknown or repr(value.item()) in trace.stored[address]

    def _schedules(self, variant, position):
        if variant.name in _MOST_ON_DEVICE:
            return [{}] * (self.case.portable and self.run.n * self.run.m <= _MOST_ON_DEVICE[variant.name])
        return _SCHEDULES[0], _SCHEDULES[1 + (self.run.seed + position) % 3]


@functools.lru_cache(1)
def _short_pranges(source):
    """A pattern for the indices of the loops that a GPU may unroll, and then does not name."""
    loops = filter(tracing.is_prange, ast.walk(ast.parse(source)))
    short = [loop for loop in loops if re.fullmatch(r"sf.prange\((-?\d, )?\d\)", ast.unparse(loop.iter))]
    return "|".join(loop.target.id for loop in short)


def _without_indices(outcome, pattern):
    if not outcome.error or not pattern:
        return outcome
    message = re.sub(rf"\b({pattern}) = -?\d+(, )?", "", outcome.message)
    return outcome._replace(message=re.sub(r"(,? ?\bat |, )$", "", message, flags=re.MULTILINE))


def _without_steps(outcome):
    """What is unrolled or regrouped depends on the proofs.

    An unrolled loop's index is not named, and a regrouped sum overflows with its total, not at a step.
    """
    outcome = _without_indices(outcome, r"[a-z]+\d+")
    if outcome.error != "OverflowError" or not re.search(r"\] [+-]= ", outcome.message):
        return outcome
    return outcome._replace(message=re.sub(r"^-?\d+ (does not fit in \w+).*", r"\1", outcome.message))
