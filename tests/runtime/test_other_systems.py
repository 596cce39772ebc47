"""What can be learnt about Windows and macOS without running there."""

import functools
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from corpus.programs import PROGRAMS
from corpus.recursive import EXAMPLES
from corpus.registry import Program, assert_same
from runtime import windows_convention
from runtime.handmade import run_python

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.library.draws import distributions
from surefold.runtime import jit, loader
from surefold.runtime.cuda import bridge
from surefold.runtime.native.translator import translate
from surefold.support import abi, compiler_options, generators, system

PACKAGE = Path(sf.__file__).parent
TARGETS = {
    "windows": jit.target_for("x86_64-pc-windows-msvc", jit.AVX2.cpu, jit.AVX2.features),
    "macos-arm64": jit.target_for("arm64-apple-darwin23", "apple-m1", "+neon"),
    # NumPy's own baseline. With no FMA, it calls the C library the most.
    "macos-x86": jit.target_for("x86_64-apple-darwin23", "x86-64-v2", "+ssse3,+sse4.2"),
}
C99 = "malloc calloc realloc free qsort memcpy memmove memset fma fmaf log log1p exp expm1 pow"
POSIX = (
    "sched_yield pthread_create pthread_join pthread_attr_init pthread_attr_setstacksize pthread_attr_destroy"
)
PROVIDED = {
    "windows": f"{C99} __chkstk CreateThread WaitForSingleObject CloseHandle SwitchToThread",
    "macos-arm64": f"{C99} {POSIX} bzero memset_pattern16",
    "macos-x86": f"{C99} {POSIX} __bzero memset_pattern16",
}


def wide_and_rounded(x, n):
    """Operations for which a compiler is apt to call a helper."""
    total = sf.sum(n * 2**18)
    waves = np.sin(x) * np.cos(x) + 10.0**x + np.rint(x) + np.floor(x) % 0.7 + x**3
    return (
        waves,
        total // (n[0] + 7),
        total % 10**9,
        total / 3,
        int(x[0] * 1e19) + int(n[1]),
        n.astype(np.float32),
    )


def draws(generator, n):
    return generator.poisson(30.0, n), generator.normal(size=n), generator.integers(9, size=n, dtype=np.int8)


OWN = [
    Program(sf.kernel(wide_and_rounded), lambda rng: (rng.random(40) * 0.9, rng.integers(2**40, size=40))),
    Program(sf.kernel(draws), lambda rng: (rng, 50)),
]
CORPUS = [*PROGRAMS, *(Program(sf.kernel(function), make) for function, make in EXAMPLES.items())]
SAMPLE = pytest.mark.sampled(one_in=64)
SAMPLED = [pytest.param(each, marks=SAMPLE) for each in (*OWN[1:], *CORPUS)]


def mach_o_imports(code):
    at = 32
    while struct.unpack_from("I", code, at)[0] != 2:  # LC_SYMTAB
        at += struct.unpack_from("II", code, at)[1]
    symbols, count, names = struct.unpack_from("III", code, at + 8)
    for name, kind, *_ in struct.iter_unpack("IBBHQ", code[symbols : symbols + 16 * count]):
        if kind == 1:  # External and undefined.
            yield code[names + name : code.index(0, names + name)].decode().removeprefix("_")


@functools.cache
def exported_by_numpy():
    header = Path(np.get_include(), "numpy/random/distributions.h").read_text("utf-8")
    return set(re.findall(r"DECLDIR \w+\s+(random_\w+)", header))


def lacking(code, name):
    needed = jit.undefined_symbols(code) if name == "windows" else mach_o_imports(code)
    of_python = {each for each in needed if not re.match("_?Py", each) or not system.c_function(each)}
    return of_python - {*PROVIDED[name].split(), *abi.RUNTIME_FUNCTIONS, *exported_by_numpy()}


def object_for(program, target):
    with Inputs(program.kernel.py_func, program.arguments(), {}) as inputs:
        text, _ = pipeline.to_llvm(pipeline.plan(inputs, target)[0], target)
    return jit.compile_object(text, target)


@pytest.mark.parametrize("name", TARGETS)
def test_a_helper_that_a_system_lacks_would_be_noticed(name):
    text = "define i128 @f(i128 %a, i128 %b) {\n%q = udiv i128 %a, %b\nret i128 %q\n}"
    assert lacking(jit.compile_object(text, TARGETS[name]), name) == {"__udivti3"}


@pytest.mark.parametrize("name", TARGETS)
def test_the_runtime_needs_only_what_the_system_has(name):
    triple = TARGETS[name].triple
    core = loader.source(triple)
    own = set(re.findall(r"define dso_local i64 @(\w+)", core))
    for text in (core, loader.source(triple, for_heaps=True), translate(bridge._EXPORTS, triple)):
        assert not lacking(jit.compile_object(text, TARGETS[name], loops=False), name) - own


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("program", [OWN[0], *SAMPLED], ids=lambda program: program.name)
def test_a_program_needs_only_what_the_system_has(program, name):
    assert not lacking(object_for(program, TARGETS[name]), name)


def test_numpy_exports_on_windows_every_draw_that_we_call():
    text = "".join(path.read_text("utf-8") for path in PACKAGE.glob("library/draws/*.py"))
    called = set(re.findall(r'"(random_\w+)"', text)) - {"random_sample"}
    assert called and not called - exported_by_numpy()


def test_draws_are_numpys_where_it_lays_out_its_state_as_on_windows(monkeypatch):
    monkeypatch.setattr(generators, "_has_low_words_first", lambda: False)
    ours, theirs = np.random.default_rng(5), np.random.default_rng(5)
    assert generators.part(ours, "own/kind") == "other"
    assert sf.kernel(lambda r: r.random())(ours) == theirs.random()


def test_a_random_states_integers_are_as_wide_as_a_c_long(monkeypatch):
    def integers(r):
        return r.randint(9, size=3), r.permutation(4), r.choice(5, 2)

    monkeypatch.setattr(distributions, "C_LONG", np.int32)
    with compiler_options.using(optimise=False):  # It stays out of the disk cache too.
        found = sf.kernel(integers)(np.random.RandomState(1))
    assert_same(found, [each.astype(np.int32) for each in integers(np.random.RandomState(1))])


@pytest.mark.skipif(not windows_convention.IS_POSSIBLE, reason="needs Linux on x86-64")
@pytest.mark.parametrize("program", [*OWN, *SAMPLED[len(OWN) - 1 :]], ids=lambda program: program.name)
def test_objects_for_windows_give_the_same_bits(program):
    def outcome():
        found = Program(sf.kernel(program.kernel.py_func), program.make).outcome(workers=3, chunk_size=5)
        return [each for each in found if not isinstance(each, np.random.Generator)]

    with windows_convention.in_use() as linked:
        on_windows = outcome()
    assert linked
    assert_same(on_windows, outcome())


POSIX_ONLY = re.compile(
    r"os\.(register_at_fork|fork\w*|gete?[ug]id|sysconf|sched_\w+|uname|killpg|f?chown|O_NONBLOCK)|mmap\.(MAP|PROT)_"
    r"|signal\.(SIG(?!INT|TERM|_)\w+|[gs]etitimer|alarm|pthread_\w+)|time\.(clock_\w+|CLOCK_\w+)"
    r"|(import|from) (fcntl|resource|pwd|grp|termios|pty)\b|CDLL\(None"
)


def test_only_one_module_and_the_profiler_use_posix():
    users = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if POSIX_ONLY.search(path.read_text("utf-8"))
    }
    assert {name for name in users if not name.startswith("runtime/profiling/")} == {"support/system.py"}


@pytest.mark.skipif("apple" in jit.host_target().triple, reason="our use of MCJIT needs ELF")
def test_the_linker_of_windows_runs_kernels_and_names_a_missing_symbol():
    program = """
        import numpy as np, surefold as sf
        from surefold.runtime import jit

        with sf.options(workers=3, chunk_size=7):
            print(jit.host_target().linker, sf.sum(np.arange(1000)), sf.sum(np.ones(50)))
        try:
            text = "declare void @absent()\\ndefine void @f() {\\ncall void @absent()\\nret void\\n}"
            jit.load(jit.compile_object(text), ["f"], {})
        except sf.DeviceError as error:
            print(error)
    """
    assert run_python(program, SUREFOLD_LINKER="mcjit").splitlines() == [
        "mcjit 499500 50.0",
        "compiled code needs absent, which this system does not have",
    ]


def test_an_unknown_linker_is_refused(monkeypatch):
    monkeypatch.setenv("SUREFOLD_LINKER", "gold")
    with pytest.raises(ValueError, match="SUREFOLD_LINKER is 'gold'"):
        jit.host_target.__wrapped__()
