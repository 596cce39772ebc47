"""Specialisations written in the runtime's own language, to test the runtime apart from the compiler."""

import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from surefold.driver.calls.dispatch import Dispatcher
from surefold.runtime import jit
from surefold.runtime.native.translator import translate
from surefold.support import abi

NONE = abi.Result("none")
INT = abi.Result("scalar", 0, "int")


@functools.cache
def object_code(entry):
    text = translate([entry], jit.host_target().triple)
    return jit.compile_object(text.replace(f"@{entry.__name__}(", f"@{abi.ENTRY}("), loops=False)


def compiled(entry, result=NONE, sites=(), written=()):
    return abi.Compiled(object_code(entry), tuple(sites), result, 32, written)


class Handmade(Dispatcher):
    """Never uses the disk cache, since equal functions here may stand for different compilers."""

    compiles = 0

    def prepare(self, start):
        self.compiles += 1
        inputs = start()
        return inputs, self.compiler(inputs)


def handmade(compiler, function=lambda: None):
    """A callable whose specialisations of `function` are made by `compiler(inputs)`."""
    dispatcher = Handmade(function)
    dispatcher.compiler = compiler
    return dispatcher.builtin()


def fixed(*arguments, **options):
    return handmade(lambda inputs: compiled(*arguments, **options))


def first_word(context, inputs, results):
    results[0] = inputs[0]
    results[1] = inputs[0] >> 63


def do_nothing(context, inputs, results):
    return 0


def run_python(program, *arguments, **environment):
    """What a new process prints. It must succeed, and say nothing on standard error."""
    command = [str(program)] if isinstance(program, Path) else ["-c", textwrap.dedent(program)]
    paths = filter(None, [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **environment}
    done = subprocess.run(
        [sys.executable, "-W", "error", *command, *arguments],
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout.strip()
