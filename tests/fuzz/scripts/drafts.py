"""A script that is being written. It is run after each statement, so rules see real values and may guess."""

import random
import textwrap
import warnings
from dataclasses import dataclass, field

import numpy as np

from fuzz.scripts import props
from fuzz.trees import Tree

RULES = []  # Each with its weight.
USUAL_DTYPES = tuple(map(np.dtype, ("int32", "int64", "float32", "float64", "complex128")))
_LARGEST, _FINEST, _MOST_ELEMENTS = 2048, 64, 400
_FAULTS = IndexError, ValueError, ZeroDivisionError  # A script may end with one of these.


def rule(weight):
    """Registers a function that gives a statement of the draft, or None."""

    def register(write):
        RULES.append((write, weight))
        return write

    return register


@dataclass(eq=False)
class Statement(Tree):
    label: str = ""  # Names its rule in the signature of a finding.
    defines: list = field(default_factory=list)  # Variables that later statements may read.


@dataclass
class Input:
    """A parameter or a global. Its expression may name earlier inputs, and `call`, which is 0 and then 1."""

    name: str
    value: Tree
    is_global: bool = False


def setup_of(inputs):
    return "".join(f"{each.name} = {each.value}\n" for each in inputs)


def is_numeric(value):
    return isinstance(value, np.ndarray | np.generic | int | float | complex)


def is_tame(value):
    """Whether arithmetic on it is exact, so that neither rounding nor overflow can explain a difference."""
    if isinstance(value, tuple | list):
        return all(map(is_tame, value))
    if not is_numeric(value) and not hasattr(value, "__array__"):
        return True
    x = np.asarray(value)
    if x.dtype.names:
        return all(is_tame(x[name]) for name in x.dtype.names)
    if x.dtype.kind not in "biufc" or x.size > _MOST_ELEMENTS:
        return False
    numbers = x.real.ravel().tolist() + (x.imag.ravel().tolist() if x.dtype.kind == "c" else [])
    return all(v - v != 0 or (abs(v) <= _LARGEST and v * _FINEST % 1 == 0) for v in numbers)


def _may_have_wrapped(value):
    if isinstance(value, tuple | list):
        return any(map(_may_have_wrapped, value))
    return not is_tame(value) and np.asarray(value).dtype.kind not in "fc"


class Draft:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        # Each script favours a few rules, so that rare ones get to meet each other.
        self._weights = [weight * self.rng.choice((0.1, 1, 1, 4)) for _, weight in RULES]
        self.inputs, self.statements = [], []
        self.values = {}  # Of the inputs, and the variables that may be read.
        self.rounded = set()  # Variables that may only be returned, since their last bits may differ.
        self.has_failed = False
        self._count = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def name(self, stem):
        self._count += 1
        return f"{stem}{self._count}"

    def variable(self, suits, fresh=0.1):
        """The name of one whose value suits, more often a recent one; or None."""
        found = [name for name, value in self.values.items() if suits(value)]
        return self.pick(*found, *found[-2:], found[-1]) if found and not self.chance(fresh) else None

    def new_input(self, value, stem="a"):
        made = Input(
            self.name(stem), Tree("input", value) if isinstance(value, str) else value, self.chance(0.15)
        )
        self.values[made.name] = self.evaluate(made.value)
        self.inputs.append(made)
        return made.name

    def evaluate(self, expression):
        return eval(str(expression), _PROPS | self.values | {"call": 0})

    def add_statement(self):
        """Tries a rule. What it writes is kept if NumPy runs it quietly, and the old values stay tame."""
        inputs, values = self.inputs[:], self.values.copy()
        statement = self.rng.choices(RULES, self._weights)[0][0](self)
        if statement is not None:
            self.statements.append(statement)
            if self._admits(statement):
                return
            self.statements.pop()
        self.inputs, self.values = inputs, values

    def _admits(self, statement):
        try:
            values = self.run(call=0)
        except _FAULTS:
            self.has_failed = self.chance(0.3)
            return self.has_failed
        except Exception:
            return False
        new = {name: values[name] for name in statement.defines}
        if not all(is_tame(values[name]) for name in self.values) or _may_have_wrapped([*new.values()]):
            return False
        self.rounded |= {name for name, value in new.items() if not is_tame(value)}
        self.values = {name: values[name] for name in (*self.values, *new) if name not in self.rounded}
        return True

    def run(self, call):
        """The inputs and variables at the script's end."""
        names = _PROPS | {"call": call}
        parameters = ", ".join(each.name for each in self.inputs if not each.is_global)
        body = textwrap.indent("\n".join([*map(str, self.statements), "return locals()"]), " ")
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            exec(f"{setup_of(self.inputs)}def f({parameters}):\n{body}\nends = f({parameters})", names)
        return names | names["ends"]

    def bears_another_call(self):
        try:
            values = self.run(call=1)
        except Exception:
            return False
        is_safe = not _may_have_wrapped([values[name] for name in self.rounded])
        return is_safe and all(is_tame(values[name]) for name in self.values)


_PROPS = {name: value for name, value in vars(props).items() if not name.startswith("_")}
