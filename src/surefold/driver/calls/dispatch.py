"""The dispatcher: a function's table of specialisations, and what happens when the native search misses."""

import contextlib
import functools
import inspect
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from surefold import settings
from surefold.driver.calls import rehearsal, shortcuts
from surefold.driver.headroom import compiling
from surefold.inputs.conversion import Containers
from surefold.inputs.slots import Inputs
from surefold.interop.labels import require_equal_labels
from surefold.runtime import capi, stats
from surefold.runtime.jit import COMPILE_LOCK
from surefold.support import compiler_options, generators, log, system
from surefold.support.abi import Compiled
from surefold.support.compiler_thread import on_large_stack
from surefold.support.container_kinds import PAIRING
from surefold.support.lookups import MISSING, is_library

if TYPE_CHECKING:
    from surefold.driver.calls.offload import DeviceDispatcher
    from surefold.driver.calls.specialisation import Specialisation

F = TypeVar("F", bound=Callable[..., Any])

_VECTORCALL = system.c_function("PyObject_Vectorcall")
_methods: list[capi.Method] = []  # Those that still lead to `Dispatcher.__call__`.


def _method(name: str, doc: str = "") -> capi.Method:
    """Until the runtime is loaded, its builtins call their dispatcher as a Python object."""
    _methods.append(
        capi.immortal(capi.Method(name.encode(), _VECTORCALL, capi.FAST_WITH_KEYWORDS, doc.encode()))
    )
    return _methods[-1]


_KERNEL = _method("kernel")


class Dispatcher(shortcuts.Table):
    """The `__self__` of the builtin that users call.

    It is a module because CPython prints and pickles a module's builtins as plain functions.
    """

    backend = "cpu"

    def __init__(
        self,
        function: Callable[..., Any],
        device: str | None = None,
        strict: bool = False,
        intercept: Callable[[tuple[Any, ...], dict[str, Any]], Any] | None = None,
    ) -> None:
        """`intercept` may answer a call that the native search has missed, or give MISSING."""
        super().__init__(function.__name__)
        self.py_func: Any = function
        self.device = device
        self.strict = strict
        self._intercept = intercept
        self._is_primitive = is_library(function)
        self._pairs_elements = self._is_primitive and function.__name__ in PAIRING
        self._shortcuts: shortcuts.Shortcuts = {}
        self._specialisations: dict[Hashable, OrderedDict[Specialisation, None]] = {}  # Latest used first.
        self._keys: set[str] = set()  # Of the types that it has had code for.
        self._for_gpus: DeviceDispatcher | None = None

    def __repr__(self) -> str:
        return f"<dispatcher of {self.py_func!r}>"

    def builtin(self) -> Callable[..., Any]:
        return _KERNEL.bound(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if self._intercept and (answer := self._intercept(args, kwargs)) is not MISSING:
                return answer
            gpus = self._for_gpus
            if gpus is not None and (answer := gpus.attempt(self.device, args, kwargs)) is not MISSING:
                return answer
            if self._pairs_elements:
                require_equal_labels((*args, *kwargs.values()))
            answer = (
                shortcuts.attempt(self._shortcuts, args, kwargs, self._is_primitive)
                if self._shortcuts
                else MISSING
            )
            return self._call(args, kwargs) if answer is MISSING else answer
        except BaseException as error:
            from surefold.driver.calls.raising import hide_our_frames

            hide_our_frames(error)
            raise

    def prepare(self, start: Callable[[], Inputs]) -> tuple[Inputs, Compiled]:
        """Code for the call whose fresh inputs `start` gives, from the disk cache or the compiler."""
        from surefold.driver.calls import cache_entries
        from surefold.runtime import loader

        began, inputs = time.perf_counter(), start()
        key = cache_entries.key_of(inputs, self.strict, self.backend)
        inputs.is_first = key not in self._keys
        self._keys.add(key)
        uses_cache = compiler_options.current().may_use_cache
        if uses_cache and (found := cache_entries.find(key, start, inputs.is_first)):
            _log("loaded %s(%s) for %s from the disk cache in %.0f ms", inputs, self.backend, began)
            return found
        with loader.building_meanwhile():
            compiled = self.compile(inputs)
        stats.count("compiles")
        _log("compiled %s(%s) for %s in %.0f ms", inputs, self.backend, began)
        if uses_cache:
            cache_entries.save(key, inputs, compiled)
        return inputs, compiled

    def compile(self, inputs: Inputs) -> Compiled:
        from surefold.driver.pipeline import compile_call

        return compile_call(inputs, strict=self.strict)

    def specialisation(self, inputs: Inputs, compiled: Compiled) -> "Specialisation":
        from surefold.driver.calls.specialisation import Specialisation

        return Specialisation(inputs, compiled)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        route, run, chosen_device = _python_path or on_large_stack(_import_python_path)
        answer = route(self, args, kwargs)
        if answer is not NotImplemented:
            return answer
        device = self.device or settings.CURRENT.get().device
        containers = Containers()
        if (
            device not in (None, "cpu")
            and self._is_primitive
            and containers.has_elements((*args, *kwargs.values()))
        ):
            device = "cpu"  # No other has primitives of times, decimals, strings or nulls.
        if device == "python":
            from surefold import oracle

            return oracle.run(self.py_func, args, kwargs)
        device = chosen_device(device, (*args, *kwargs.values()), containers)
        containers.is_for_gpu = device != "cpu"
        table = self if device == "cpu" else self._gpu_dispatcher(device)
        while True:
            bound = table._search(args, kwargs, containers)
            if bound is None:
                bound = on_large_stack(functools.partial(table._search_or_compile, args, kwargs, containers))
            answer = run(*bound, device)
            if answer is not MISSING:  # Otherwise another thread has just reshaped an argument.
                return answer

    def _gpu_dispatcher(self, device: str) -> "Dispatcher":
        if self._for_gpus is None:
            with COMPILE_LOCK:
                from surefold.driver.calls.offload import DeviceDispatcher

                self._for_gpus = self._for_gpus or DeviceDispatcher(self.py_func, device, self.strict)
        return self._for_gpus

    def _search(self, args: tuple[Any, ...], kwargs: dict[str, Any], containers: Containers) -> Any:
        arguments = (*args, *kwargs.values())
        group = self._specialisations.get(_group_of(arguments, kwargs)) or OrderedDict()
        for candidate in list(group):
            if bound := candidate.bind(arguments, containers):
                group.move_to_end(candidate, last=False)
                return candidate, *bound
        return None

    def _search_or_compile(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], containers: Containers
    ) -> Any:
        def start() -> Inputs:
            return made.enter_context(Inputs(self.py_func, args, kwargs, containers))

        with compiling(), contextlib.ExitStack() as made:  # Another thread may have compiled it meanwhile.
            return self._search(args, kwargs, containers) or self._specialise(args, kwargs, start)

    def _specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any], start: Callable[[], Inputs]) -> Any:
        from surefold.driver.calls.specialisation import runtime

        inputs, compiled = self.prepare(start)
        if rehearsed := rehearsal.CURRENT.get():
            rehearsed.admit(inputs, compiled)
        made = self.specialisation(inputs, compiled)
        group = _group_of((*args, *kwargs.values()), kwargs)
        self._specialisations.setdefault(group, OrderedDict())[made] = None
        while _methods:
            _methods[-1].code = runtime().symbols["dispatch"]
            _methods.pop()
        self._publish(made, len(args))
        return made, [slot.original for slot in inputs.slots], tuple(slot.value for slot in inputs.slots)

    def _publish(self, made: "Specialisation", count: int) -> None:
        if self.device not in (None, "cpu", "auto") or not generators.can_hold_natively(made.generators):
            return
        if made.held or made.opened:  # Python converts those.
            return
        if (
            self.py_func.__code__.co_flags & inspect.CO_GENERATOR
        ):  # It must let go of its locks between items.
            return
        if not (made.owned or any(made.kinds.values())):  # Native code takes any array for a plain one.
            self.enter(made.address)
        shortcuts.publish(self._shortcuts, made, count, _KERNEL.bound)


def _log(message: str, inputs: Inputs, backend: str, began: float) -> None:
    name = inputs.function.value.__qualname__
    log.debug(message, name, inputs.signature(), backend, 1000 * (time.perf_counter() - began))


def _group_of(arguments: tuple[Any, ...], kwargs: dict[str, Any]) -> Hashable:
    """The call's shape and the code of its functions, so that a search skips other lambdas."""
    return *kwargs, *[type(value) is FunctionType and id(value.__code__) for value in arguments]


_python_path: list[Any] = []


def _import_python_path() -> list[Any]:
    with compiling():  # A fork in the middle of an import would leave the module locked in the child.
        from surefold.driver.calls.running import chosen_device, run
        from surefold.interop import route

        _python_path[:] = route, run, chosen_device
    return _python_path


def primitive(function: F, module: str | None = None) -> F:
    """A builtin that runs a library function, and stands in `module` under that function's name."""
    module = module or (
        "surefold.random" if function.__module__ == "surefold.library.numbers.random" else "surefold"
    )
    doc = f"{function.__name__}({_parameters(function)})\n--\n\n{function.__doc__ or ''}"
    return cast(F, _method(function.__name__, doc).bound(Dispatcher(function), module))


def _parameters(function: Any) -> str:
    """The signature as CPython reads it from a builtin's docstring. `inspect` is slow to import."""
    code = function.__code__
    count, keyword_count = code.co_argcount, code.co_kwonlyargcount
    positional, keywords = code.co_varnames[:count], code.co_varnames[count : count + keyword_count]
    defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
    defaults |= function.__kwdefaults__ or {}
    has_varargs = code.co_flags & 0x4
    star = [f"*{code.co_varnames[count + keyword_count]}"] if has_varargs else ["*"] * bool(keywords)
    names = (*positional, *star, *keywords)
    return ", ".join(f"{name}={defaults[name]!r}" if name in defaults else name for name in names)
