"""The few things that differ between processors."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from surefold.analysis.costs import Vectors
from surefold.backend.llvm.writer import Function, Value, constant, constants

Compressed = list[tuple[Value, Value]]  # Pieces with their kept lanes at the front, and how many those are.

# For registers of 128, 256 and 512 bits. Signed lanes are multiplied by one, and others compared with zero.
_X86_PAIR_SUMS = {
    (8, False): ("sse2.psad.bw", "avx2.psad.bw", "avx512.psad.bw.512"),
    (8, True): ("ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"),
    (16, True): ("sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"),
}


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
        if self.family not in ("plain", "neon") and size >= 128 and (bits == 8 or (bits == 16 and signed)):
            part_bits = min(size, register)
            name, wide = _X86_PAIR_SUMS[bits, signed][part_bits.bit_length() - 8], 2 * bits if signed else 64
            other = constant(signed, value.element, part_bits // bits)
            parts = f.split(value, other.lanes)
            return f.concatenate(
                [f.call(f"llvm.x86.{name}", [other, p], f"i{wide}", part_bits // wide) for p in parts]
            )
        pairs = f.cast("bitcast", value, f"i{2 * bits}", value.lanes // 2)
        shift = "ashr" if signed else "lshr"
        return f.binary(
            "add", f.binary(shift, pairs, bits), f.binary(shift, f.binary("shl", pairs, bits), bits)
        )

    def leading_bits(self, f: Function, value: Value, signed: bool, are_few: bool) -> tuple[Value, int]:
        """The lanes shifted right, and how far. If there are twice as many, every second one counts."""
        # Some processors have no signed shift of 64 bits. Sixteen bits serve only for a few thousand terms.
        if value.bits == 64 and signed and are_few and self.family not in ("neon", "avx512"):
            return f.binary("ashr", f.cast("bitcast", value, "i32", 2 * value.lanes), 16), 48
        return f.binary("ashr" if signed else "lshr", value, value.bits // 2), value.bits // 2

    def paired_total(self, f: Function, value: Value) -> Value:
        """Floats joined by adjacent pairs, level by level, down to one lane."""
        if self.family != "neon":
            while value.lanes > 1:
                value = f.binary(
                    "fadd", *(f.shuffle(value, range(first, value.lanes, 2)) for first in (0, 1))
                )
            return value
        parts = f.split(value, 128 // value.bits)
        name = f"llvm.aarch64.neon.faddp.v{parts[0].lanes}f{value.bits}"
        for _ in range(value.lanes.bit_length() - 1):
            pairs = zip(parts[::2], parts[1::2] or parts, strict=True)
            parts = [f.call(name, pair, value.element, pair[0].lanes) for pair in pairs]
        return f.shuffle(parts[0], [0])

    def plus_last(self, f: Function, floats: Value, other: Value) -> Value:
        """Adds the last lane of `other` to each."""
        last = f.shuffle(other, [other.lanes - 1] * floats.lanes)
        if self.family != "neon":
            return f.binary("fadd", floats, last)
        # Only a multiplication can take one lane as it stands, and multiplying by one is exact.
        return f.intrinsic("fma", f.fenced(constant(1.0, floats.element, floats.lanes)), last, floats)

    def mask_word(self, f: Function, mask: Value) -> Value:
        """A bit for each lane."""
        if self.family != "neon" or mask.lanes < 16:
            return f.resize(f.cast("bitcast", mask, f"i{mask.lanes}", 0), 64, False)
        weights = constants([1 << lane % 8 for lane in range(16)], "i8")
        parts = [f.binary("and", part, weights) for part in f.split(f.resize(mask, 8, True), 16)]
        for _ in range(3):
            pairs = zip(parts[::2], parts[1::2] or parts, strict=True)
            parts = [f.call("llvm.aarch64.neon.addp.v16i8", pair, "i8", 16) for pair in pairs]
        return f.resize(
            f.extract(f.cast("bitcast", parts[0], f"i{mask.lanes}", 128 // mask.lanes), 0), 64, False
        )

    def compress(self, f: Function, value: Value, word: Value) -> Compressed:
        """`word` has a bit for each lane."""
        size = value.bits // 8
        if self.family == "plain":  # LLVM aborts as it expands the compression of a constant float.
            value = f.cast("bitcast", value, f"i{value.bits}")
        native = self.family == "plain" or (self.family == "avx512" and size >= 4)
        wide = self.family == "neon" or (self.family == "avx2" and size >= 4)
        group = min(value.lanes, 64 // size if native else min(8, (32 if wide else 16) // size))
        pieces = []
        for position, part in enumerate(f.split(value, group)):
            mask = f.binary("and", f.binary("lshr", word, position * group), 2**group - 1)
            if native:
                keep = f.cast("bitcast", f.resize(mask, group, False), "i1", group)
                pieces.append(
                    (f.intrinsic("experimental.vector.compress", part, keep, part), self._ones(f, mask))
                )
            else:
                pieces.append((self._permute(f, part, mask), self._ones(f, mask)))
        return pieces

    def _ones(self, f: Function, mask: Value) -> Value:
        if self.family != "neon":
            return f.intrinsic("ctpop", mask)
        counts = f.module.table("ones", bytes(byte.bit_count() for byte in range(256)))
        return f.resize(f.load(f.offset(counts, mask), "i8"), 64, False)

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
        return Processor(Vectors(128, 32, False, converts_64=True), "neon")
    if {"avx512bw", "avx512dq", "avx512vl"} <= present:
        return Processor(Vectors(512, 32, True, converts_64=True), "avx512")
    if "avx2" in present:
        return Processor(Vectors(256, 16, True), "avx2")
    return Processor(Vectors(128, 16, False), "ssse3" if "ssse3" in present else "plain")


@cache
def _orders(lanes: int, units: int, row: int) -> bytes:
    """For each mask, where the units of the kept lanes are."""
    kept = ([lane for lane in range(lanes) if mask >> lane & 1] for mask in range(2**lanes))
    return b"".join(
        bytes(lane * units + u for lane in k for u in range(units)).ljust(row, b"\0") for k in kept
    )
