"""Proof obligations: one for each way in which a kernel could fail, with the prover's verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from surefold.errors import ProofError
from surefold.support.abi import Span
from surefold.support.diagnostics import describe

VERDICTS = ("proved", "checked", "refuted")  # From best to worst.

_MOST_SHOWN = 5
_STRICT_KINDS = {
    "bounds": (
        "this index is in bounds",
        "assert what the kernel needs, such as `assert len(out) == len(x)`, or use sf.Shape",
    ),
    "shape": (
        "these shapes agree",
        "assert the sizes at the top of the kernel, or annotate them with sf.Shape",
    ),
    "assert": (
        "this assertion holds",
        "assert what it depends on at the top of the kernel, or use `if ...: raise`",
    ),
    "race": ("the iterations of this prange are independent", "write range instead of prange"),
    "termination": (
        "this loop ends",
        "make sf.decreases(expression) its first statement, or bound it with `for _ in range(limit)`",
    ),
}


class Witness(str):
    """Inputs on which an obligation fails, and how. `kernel(**witness.arguments)` makes that call.

    A race that needs a very long loop has no arguments.
    """

    arguments: dict[str, Any] | None = None


@dataclass(frozen=True)
class Obligation:
    kind: str  # "bounds", "shape", "assert", "race", "termination", "overflow" or "division".
    verdict: str
    span: Span | None
    witness: Witness | None = None
    reason: str = ""  # Why it is not proved, if there is more to say than its kind.
    cure: str = ""
    precondition: bool = False  # It states what the kernel asks of its caller.

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def fails_strict(self) -> bool:
        return self.kind in _STRICT_KINDS and self.verdict != "proved" and not self.precondition

    def __repr__(self) -> str:
        return (
            f"<{self.kind} on line {self.line}: {self.verdict}{f' ({self.witness})' if self.witness else ''}>"
        )


def merged(obligations: Iterable[Obligation]) -> list[Obligation]:
    """One for each kind and place, with the worst verdict of the copies that inlining made there."""
    worst: dict[object, Obligation] = {}
    for obligation in obligations:
        kept = worst.setdefault((obligation.kind, obligation.span), obligation)
        if _badness(obligation) > _badness(kept):
            worst[obligation.kind, obligation.span] = obligation
    return sorted(worst.values(), key=lambda o: o.span[:3] if o.span else ())


def _badness(obligation: Obligation) -> tuple[int, bool]:
    return VERDICTS.index(obligation.verdict), obligation.witness is not None


def require_proofs(name: str, obligations: list[Obligation]) -> None:
    failures = sorted((o for o in obligations if o.fails_strict), key=_badness, reverse=True)
    if not failures:
        return
    parts = []
    for failure in failures[:_MOST_SHOWN]:
        claim, cure = _STRICT_KINDS[failure.kind]
        problem = f"cannot prove that {claim} ({failure.kind})" + (
            f": {failure.reason}" if failure.reason else ""
        )
        if failure.witness:
            problem += f"\n  witness: {failure.witness}"
        parts.append(describe(problem, failure.span, failure.cure or cure))
    if len(failures) > _MOST_SHOWN:
        parts.append(f"and {len(failures) - _MOST_SHOWN} more: {name}.explain(...) lists them all")
    raise ProofError("\n\n".join(parts))
