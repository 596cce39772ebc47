import pytest

from surefold.errors import DeviceError
from surefold.runtime import jit, loader

MULTIPLY_ADD = """
define void @f(ptr %p) {
  %v = load <16 x float>, ptr %p
  %product = fmul <16 x float> %v, %v
  %sum = fadd <16 x float> %product, %v
  store <16 x float> %sum, ptr %p
  ret void
}
"""


@pytest.mark.parametrize(("target", "register"), [(jit.AVX2, "ymm"), (jit.AVX512, "zmm"), (jit.NEON, ".4s")])
def test_targets_use_their_registers_and_never_contract(target, register):
    text = jit.assembly(MULTIPLY_ADD, target)
    assert register in text and "fmadd" not in text and "fmla" not in text


@pytest.mark.parametrize("target", [jit.AVX2, jit.NEON])
def test_the_runtime_compiles_for_each_processor(target):
    for text in (loader.source(target.triple), loader.source(target.triple, for_heaps=True)):
        assert jit.compile_object(text, target, loops=False).startswith(b"\x7fELF")


def test_a_malformed_module_raises():
    with pytest.raises(RuntimeError, match="dominate"):
        jit.compile_object("define i64 @f() {\n%a = add i64 %b, 1\n%b = add i64 1, 1\nret i64 %a\n}")


def test_an_unknown_processor_is_refused(monkeypatch):
    monkeypatch.setattr("llvmlite.binding.get_process_triple", lambda: "powerpc64le-unknown-linux-gnu")
    with pytest.raises(DeviceError, match="not powerpc64le"):
        jit.host_target.__wrapped__()
