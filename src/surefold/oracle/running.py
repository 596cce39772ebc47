"""One call: carries the arguments, and all that the function names, onto the device, and the result back."""

import builtins
import contextlib
import copy
import decimal
import dis
import enum
import functools
import inspect
import os
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from surefold import arrays
from surefold.errors import CompileError
from surefold.frontend.values.python_types import is_string
from surefold.interop import as_numpy, kind_of
from surefold.interop.dtypes import SUPPORTED
from surefold.language.containers import strip
from surefold.library import function_named, registry
from surefold.library.arrays.grids import SUBSCRIPTED
from surefold.library.registry.entry import Entry
from surefold.library.registry.primitives import primitive_for
from surefold.oracle import draws
from surefold.oracle.containers import Callee, Device, needs_rules
from surefold.oracle.control.depth import counted
from surefold.oracle.grids import METHODS, Cast, Grid, same_tuple
from surefold.oracle.heap.carrying import Carrier, is_container
from surefold.oracle.heap.sets import FrozenSet, Set
from surefold.oracle.library import REPLACEMENTS
from surefold.oracle.modes import wrapping
from surefold.oracle.objects import columns
from surefold.oracle.objects.instances import Instances, callee
from surefold.oracle.objects.proxies import Proxy, carried_callable, original_of
from surefold.oracle.objects.records import Table
from surefold.oracle.primitives import PRIMITIVES
from surefold.oracle.reductions import REDUCTIONS
from surefold.oracle.registered import registered
from surefold.oracle.rewriting import HOOKS, rewritten
from surefold.oracle.scalars import PYTHON_NUMBERS, Function, Scalar, from_numpy, raw, to_numpy
from surefold.oracle.shapes import check_arguments
from surefold.oracle.sums import Pndindex, Prange
from surefold.runtime.yielding import hand_over
from surefold.support.declarations import declaration_of, path_to_function
from surefold.support.fastmath import EXACT, FAST, Rules, unmarked
from surefold.support.lookups import is_library
from surefold.support.record_dtypes import as_records

_DTYPE_NAMES = frozenset((*PYTHON_NUMBERS, *(dtype.type for dtype in SUPPORTED)))
_OWN_VERSIONS = PRIMITIVES | REDUCTIONS
_REPLACED = {id(function): replacement for function, replacement in REPLACEMENTS.items()}
_HOST_PACKAGES = sys.stdlib_module_names | {"numpy", "ipdb", "IPython", "pytest", "_pytest"}


def run(py_func: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    call = _Call(is_library(py_func), meets_containers=True).under(_own_rules(py_func))
    given = list(_leaves((*args, *kwargs.values())))
    # Nothing is known of what the function writes, so it has its arrays to itself.
    with (
        arrays.borrowed([], [each for each in given if isinstance(each, arrays.Array)]),
        np.errstate(all="ignore"),
        decimal.localcontext(columns.EXACT_DECIMALS),
    ):
        function = call.carried_in(py_func)
        call.strings.update(each for each in given if type(each) is str)
        positional = call.carried_in(args)
        keywords = {name: call.carried_in(value) for name, value in kwargs.items()}
        if is_library(py_func):
            positional, keywords = (
                call.plain(positional),
                {name: call.plain(v) for name, v in keywords.items()},
            )
        try:
            check_arguments(py_func, positional, keywords)
            result = function(*positional, **keywords)
            while py_func.__code__.co_flags & inspect.CO_GENERATOR:
                try:
                    hand_over(call.result(next(result), given))
                except StopIteration as end:
                    return call.result(end.value, given)
            return call.result(result, given)
        except Exception as error:
            _end_at_users_line(error)
            raise
        finally:
            call.write_back(given)


class _Call:
    def __init__(self, is_primitive: bool, meets_containers: bool = False) -> None:
        self._host = Device(self.carried_in) if meets_containers else None
        self._is_primitive = is_primitive
        self._seen: dict[object, tuple[Any, Any]] = {}  # The original is kept so that its id stays its own.
        self._rules = EXACT
        self._instances = Instances()
        self.strings: set[str] = set()  # The constants of the functions so far.
        self._carrier = Carrier(self._list_as_array) if meets_containers and not is_primitive else None

    def under(self, rules: Rules) -> "_Call":
        """The same call, for what a function with those rules names."""
        made = copy.copy(self)
        made._rules = rules
        return made

    def carried_in(self, value: Any) -> Any:
        if value is None or type(value) in (*PYTHON_NUMBERS, str):
            return value
        key = id(value), EXACT if isinstance(value, np.ndarray | arrays.Array | list) else self._rules
        if key not in self._seen:
            self._seen[key] = value, self._translated(value)
        return self._seen[key][1]

    def plain(self, value: Any) -> Any:
        return strip(self._host, value) if self._host else value

    def write_back(self, given: list[Any]) -> None:
        if self._carrier:
            self._carrier.write_back(lambda item: self.result(item, given))
        self._instances.write_back(lambda item: self.result(item, given))

    def _list_as_array(self, items: list[Any]) -> Any:
        return self._as_array(_carried_out(items))

    def _as_array(self, value: Any) -> Any:
        if isinstance(value, ModuleType) or (data := as_numpy(value)) is None:
            return None
        grid, kind = Grid(data, source=value), kind_of(value)
        return self._host.argument(grid, kind) if self._host and kind and data.ndim else grid

    def result(self, value: Any, given: list[Any]) -> Any:
        if issubclass(type(value), Proxy):
            return self._instances.carried_out(value, lambda item: self.result(item, given))
        if self._carrier and is_container(value):
            return self._carrier.carried_out(value, lambda item: self.result(item, given))
        if isinstance(value, tuple):
            return same_tuple(value, [self.result(item, given) for item in value])
        if isinstance(value, Grid) and value.source is not None:
            return value.source
        if isinstance(value, Scalar) and value.dtype.kind in "iu":
            return to_numpy(value.astype(value.dtype)) if self._is_primitive else value.value
        plain = _carried_out(value)
        if isinstance(value, Grid) and any(isinstance(each, arrays.Array) for each in given):
            return arrays.adopt(plain, given)
        return plain

    def _translated(self, value: Any) -> Any:
        if isinstance(value, tuple) and not hasattr(value, "n_fields"):  # `sys.float_info` is read by name.
            return same_tuple(value, map(self.carried_in, value))
        if isinstance(value, Grid | Scalar | Proxy | Table) or columns.is_kept(value):
            return value
        if (
            not self._is_primitive
            and (found := columns.carried(value, self.carried_in, self.strings)) is not None
        ):
            return found
        if as_records(value) is not None and not self._is_primitive:
            return Table(value)
        if value is set or value is frozenset:
            return Set if value is set else FrozenSet
        if value is np.errstate:
            return lambda **_: contextlib.nullcontext()
        if self._carrier and is_container(value):
            return self._carrier.carried_in(value, self.carried_in)
        if isinstance(value, np.generic) and value.dtype in SUPPORTED:
            return from_numpy(value)
        if isinstance(value, np.dtype) or (isinstance(value, type) and value in _DTYPE_NAMES):
            return Cast(value)
        if callable(value):
            version = self._callable(value)
            return (
                Callee(value, version, self._host)
                if self._host and value is not np.ndarray and needs_rules(value, version)
                else version
            )
        if (grid := self._as_array(value)) is not None:
            return grid
        if id(value) in SUBSCRIPTED:
            return _Subscripted(_from_library(SUBSCRIPTED[id(value)]))
        is_plain = value is np.s_ or value is ... or isinstance(value, (dict, set, slice, *PYTHON_NUMBERS))
        if is_plain or value is NotImplemented or isinstance(value, enum.Enum) or is_string(value):
            return value
        return self._instances.carried_in(value, self.carried_in, self._carried_new)

    def _carried_new(self, value: Any) -> Any:
        return _new_values(value, self)

    def _callable(self, value: Any) -> Any:
        if entry := registry.entry_for(value):
            return _VERSIONS[entry]
        if draws.is_draw(value):
            return draws.on_lists(value, self._on_host(functools.partial(draws.draw, value)))
        if isinstance(value, np.ufunc):
            return _Ufunc(self._on_host(value), value.identity)
        if id(value) in _REPLACED:
            return _REPLACED[id(value)]
        # A wrapper may have copied the module's name from what it wraps.
        is_function = type(value) is FunctionType
        module = value.__globals__.get("__name__") if is_function else getattr(value, "__module__", None)
        package = str(module).partition(".")[0]
        for name, own in (("prange", Prange), ("pndindex", Pndindex)) if package == "numba" else ():
            if value is getattr(sys.modules.get("numba"), name, None):
                return own
        if package not in _HOST_PACKAGES and declaration_of(value):
            return functools.partial(_refuse_declared, value.__name__)
        if path_to_function(value) == ("_in_kernels",):
            return _OwnUfunc(value, self.under(EXACT).carried_in)
        owner = value.__self__ if isinstance(value, BuiltinFunctionType) else value
        if path_to_function(owner) or type(owner).__module__ == "surefold.driver.calls.dispatch":
            return self.under(_own_rules(owner.py_func)).carried_in(owner.py_func)  # type: ignore[union-attr]
        if isinstance(value, type) and issubclass(value, np.generic | np.ndarray | BaseException):
            return value
        if package == "numpy":
            return self._on_host(value)
        if not isinstance(value, FunctionType):
            return carried_callable(value, self.carried_in, self._carried_new)
        if package in _HOST_PACKAGES:
            return value
        if module == "surefold.library.numbers.random":
            return _on_python_numbers(value)  # Their definition is plain Python.
        if primitive_for(value):
            return _OWN_VERSIONS[value.__name__]
        return self._function(value)

    def _on_host(self, function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            result = function(*_carried_out(args), **{name: _carried_out(v) for name, v in kwargs.items()})
            return _new_values(result, self)

        return call

    def _function(self, original: FunctionType) -> FunctionType:
        if not self._rules and _own_rules(original):
            return cast(FunctionType, self.under(FAST).carried_in(original))
        code = rewritten(original, EXACT if is_library(original) else self._rules)
        self.strings.update(_strings_in(code))
        hooks = HOOKS | wrapping.hooks(self.carried_in)
        hooks[".callee"] = functools.partial(callee, self.carried_in, self._carried_new)
        names = original.__globals__ | hooks
        cells = {name: CellType() for name in code.co_freevars}
        made = FunctionType(code, names, original.__name__, None, tuple(cells.values()))
        version = made if is_library(original) else cast(FunctionType, counted(made))
        self._seen[id(original), self._rules] = original, version  # Before what it names, which may name it.
        for name in _global_names(code):
            if name not in hooks and (name in names or hasattr(builtins, name)):
                names[name] = self.carried_in(names[name] if name in names else getattr(builtins, name))
        for name, cell in zip(original.__code__.co_freevars, original.__closure__ or (), strict=True):
            if name in cells and cell != CellType():
                cells[name].cell_contents = self.carried_in(cell.cell_contents)
        made.__defaults__ = self.carried_in(original.__defaults__)
        made.__kwdefaults__ = {
            name: self.carried_in(v) for name, v in (original.__kwdefaults__ or {}).items()
        }
        return version


def _own_rules(function: FunctionType) -> Rules:
    return EXACT if unmarked(function) is function else FAST


class _Subscripted:
    def __init__(self, function: Function) -> None:
        self._function = function

    def __getitem__(self, key: Any) -> Any:
        return self._function(key)


class _OwnUfunc:
    """An `sf.ufunc` or `sf.gufunc`, whose methods are partials of the library's functions."""

    def __init__(self, original: Any, carried_in: Function) -> None:
        self._original, self._carried_in = original, carried_in

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._in_kernels(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return self._carried_in(getattr(self._original, name))


class _Ufunc:
    def __init__(self, function: Function, identity: Any) -> None:
        self._function, self.identity = function, identity

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if (entry := registry.entry_for(getattr(np.ufunc, name))) is None:
            raise AttributeError(f"a kernel cannot use .{name} of a ufunc")
        return functools.partial(_VERSIONS[entry], self)


@functools.cache
def _from_library(function: Any) -> Any:
    """The library never changes, so its functions are carried in once."""
    return _Call(is_primitive=False).carried_in(function)


def _run_entry(entry: Entry, /, *args: Any, **kwargs: Any) -> Any:
    """By the device's own version, or else by the library's text, or else by NumPy."""
    if columns.has_times((*args, *kwargs.values())):
        return _Call(is_primitive=False)._on_host(entry.function)(*args, **kwargs)
    function = REPLACEMENTS.get(entry.function)
    if function is None and entry.portable and entry.implementation:
        function = _from_library(function_named(entry.implementation))
    return (function or _Call(is_primitive=False)._on_host(entry.function))(*args, **kwargs)


def _version_of(entry: Entry) -> Function:
    function = registered(entry, functools.partial(_run_entry, entry), _from_library)
    return _Ufunc(function, entry.function.identity) if isinstance(entry.function, np.ufunc) else function


_VERSIONS = {entry: _version_of(entry) for entry in registry.entries()}  # The library compares them by `is`.
METHODS.update({name: _VERSIONS[entry] for name, entry in registry.methods().items() if name not in METHODS})


def _as_list(value: Any) -> Any:
    return (
        raw(value)
        if isinstance(value, Scalar)
        else list(map(_as_list, value))
        if value.ndim
        else raw(value[()])
    )


METHODS["tolist"] = _as_list


def _refuse_declared(name: str, /, *args: Any, **kwargs: Any) -> None:
    raise CompileError(
        f'the "python" device cannot run {name}(), which is declared for Numba and has its arithmetic\n'
        '  help: use device="cpu"; to step through the function by NumPy\'s rules, remove its decorator'
    )


def _carried_out(value: Any) -> Any:
    if isinstance(value, tuple):
        return same_tuple(value, list(map(_carried_out, value)))
    if isinstance(value, list):
        return list(map(_carried_out, value))
    if isinstance(value, Scalar):
        return to_numpy(value)
    if isinstance(value, Grid):
        return value.settled()
    value = original_of(value)
    return value.original if isinstance(value, Cast | Table | columns.Rows | columns.Frame) else value


def _new_values(value: Any, call: _Call) -> Any:
    """As `carried_in`, for results that the call need not remember."""
    if isinstance(value, tuple | list):
        items = [_new_values(item, call) for item in value]
        return same_tuple(value, items) if isinstance(value, tuple) else items
    if columns.is_kept(value):
        return value
    if isinstance(value, np.ndarray):
        return Table(value) if value.dtype.names else Grid(value)
    if isinstance(value, np.void):
        return Table(np.array([value]))[0]
    return from_numpy(value) if isinstance(value, np.generic) else call.carried_in(value)


def _on_python_numbers(function: Function) -> Function:
    return lambda *args, **kwargs: function(*map(raw, args), **{name: raw(v) for name, v in kwargs.items()})


@functools.lru_cache(maxsize=512)
def _global_names(code: CodeType) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(_global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _strings_in(code: CodeType) -> Iterator[str]:
    yield from (f".{step.argval}" for step in dis.get_instructions(code) if step.opname == "LOAD_ATTR")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _strings_in(constant)
        elif isinstance(constant, str):
            yield constant


def _leaves(values: tuple[Any, ...]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple):
            yield from _leaves(value)
        else:
            yield value


def _end_at_users_line(error: Exception) -> None:
    """Drops the device's own frames from the end of the traceback, so that `pdb.pm()` opens the user's."""
    last_of_user = None
    entry = error.__traceback__
    while entry is not None:
        if not entry.tb_frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
            last_of_user = entry
        entry = entry.tb_next
    if last_of_user is not None:
        last_of_user.tb_next = None
