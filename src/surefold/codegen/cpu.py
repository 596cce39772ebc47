"""The few things that differ between processors."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from surefold.codegen.llvm import Function, Value, constant
from surefold.plan.costs import Vectors

Compressed = list[tuple[Value, Value]]  # Pieces with their kept lanes at the front, and how many those are.


class Processor(NamedTuple):
    vectors: Vectors
    family: str  # "neon", "avx512", "avx2", "ssse3" or "plain".

    def pair_sums(self, f: Function, value: Value, signed: bool) -> Value:
        """Sums of neighbouring lanes, in lanes at least twice as wide."""
        bits, register = value.bits, self.vectors.bits
        size = bits * value.lanes
        if self.family == "neon" and size >= register:
            half = register // bits // 2
            name = f"llvm.aarch64.neon.{'s' if signed else 'u'}addlp.v{half}i{2 * bits}.v{2 * half}i{bits}"
            return f.concatenate(
                [f.call(name, [part], f"i{2 * bits}", half) for part in f.split(value, 2 * half)]
            )
        if self.family != "plain" and self.family != "neon" and bits == 8 and not signed and size >= 128:
            lanes = min(size, register) // 8
            name = {16: "sse2.psad.bw", 32: "avx2.psad.bw", 64: "avx512.psad.bw.512"}[lanes]
            zero = constant(0, "i8", lanes)
            return f.concatenate(
                [f.call(f"llvm.x86.{name}", [p, zero], "i64", lanes // 8) for p in f.split(value, lanes)]
            )
        pairs = f.cast("bitcast", value, f"i{2 * bits}", value.lanes // 2)
        shift = "ashr" if signed else "lshr"
        return f.binary(
            "add", f.binary(shift, pairs, bits), f.binary(shift, f.binary("shl", pairs, bits), bits)
        )

    def compress(self, f: Function, value: Value, keep: Value) -> Compressed:
        size = value.bits // 8
        if self.family == "plain" or (self.family == "avx512" and size >= 4):
            return [
                _compress_natively(f, *pair)
                for pair in zip(*(f.split(v, 64 // size) for v in (value, keep)), strict=True)
            ]
        wide = self.family == "neon" or (self.family == "avx2" and size >= 4)
        group = min(
            value.lanes, 4 if self.family == "neon" and size >= 4 else 8, (32 if wide else 16) // size
        )
        chosen = self._mask_bits(f, keep)
        counts = f.module.table("kept", bytes(mask.bit_count() for mask in range(256)))
        pieces = []
        for position, part in enumerate(f.split(value, group)):
            word, shift = divmod(position * group, chosen[0].bits)
            mask = f.resize(f.binary("and", f.binary("lshr", chosen[word], shift), 2**group - 1), 64, False)
            count = f.resize(f.load(f.offset(counts, mask), "i8"), 64, False)
            pieces.append((self._permute(f, part, mask), count))
        return pieces

    def _mask_bits(self, f: Function, keep: Value) -> list[Value]:
        return [f.cast("bitcast", part, f"i{part.lanes}", 0) for part in f.split(keep, 16)]

    def _permute(self, f: Function, part: Value, mask: Value) -> Value:
        size = part.bits // 8 * part.lanes
        unit = 4 if size == 32 and self.family != "neon" else 1
        row = max(size // unit, 8 if self.family == "neon" or unit == 4 else 16)
        table = f.module.table(f"order{size}.{part.lanes}", _orders(part.lanes, part.bits // 8 // unit, row))
        order = f.load(f.offset(table, f.binary("mul", mask, row)), "i8", row)
        if unit == 4:
            words = f.cast("bitcast", part, "i32", 8)
            return f.call("llvm.x86.avx2.permd", [words, f.resize(order, 32, False)], "i32", 8)
        data = f.cast("bitcast", part, "i8", size)
        registers = f.split(data, 16) if size >= 16 else [f.shuffle(data, (i % size for i in range(16)))]
        look_up: Callable[[Value], Value]
        if self.family == "neon":
            name = f"llvm.aarch64.neon.tbl{len(registers)}.v{min(row, 16)}i8"
            look_up = lambda picks: f.call(name, [*registers, picks], "i8", picks.lanes)  # noqa: E731
        else:
            look_up = lambda picks: f.call("llvm.x86.ssse3.pshuf.b.128", [*registers, picks], "i8", 16)  # noqa: E731
        return f.split(f.concatenate([look_up(picks) for picks in f.split(order, 16)]), size)[0]


def processor(triple: str, features: str) -> Processor:
    present = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    if triple.startswith(("aarch64", "arm64")):
        return Processor(Vectors(128, 32, False), "neon")
    if {"avx512bw", "avx512dq", "avx512vl"} <= present:
        return Processor(Vectors(512, 32, True), "avx512")
    if "avx2" in present:
        return Processor(Vectors(256, 16, True), "avx2")
    return Processor(Vectors(128, 16, False), "ssse3" if "ssse3" in present else "plain")


def _compress_natively(f: Function, part: Value, keep: Value) -> tuple[Value, Value]:
    packed = f.intrinsic("experimental.vector.compress", part, keep, part)
    chosen = f.resize(f.cast("bitcast", keep, f"i{keep.lanes}", 0), 64, False)
    return packed, f.intrinsic("ctpop", chosen)


@cache
def _orders(lanes: int, units: int, row: int) -> bytes:
    """For each mask, where the units of the kept lanes are."""
    kept = ([lane for lane in range(lanes) if mask >> lane & 1] for mask in range(2**lanes))
    return b"".join(
        bytes(lane * units + u for lane in k for u in range(units)).ljust(row, b"\0") for k in kept
    )
