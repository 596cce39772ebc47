"""What an operation does besides giving a value. Passes ask these questions, and do not list opcodes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields


@dataclass(slots=True)
class Effects:
    """Memory is reached through the operands that are buffers. A cell or a fold is the op's attribute."""

    reads_memory: bool = False
    writes_memory: bool = False
    reads_cell: bool = False
    writes_cell: bool = False
    reads_fold: bool = False
    writes_fold: bool = False
    may_raise: bool = False  # Running out of memory aside. See also `operations.can_fail`.
    allocates: bool = False
    in_order: bool = False  # A loop that holds it gets no threads, lanes or GPU: it prints, say.
    returns: bool = False  # It writes a result of the program.
    pinned: bool = False  # It does nothing, but a later pass needs to find it.
    heap: bool = False  # It uses the heap's objects, which no buffer shows. It is `in_order` too.
    writes_heap: bool = False
    grows_heap: bool = False
    guarded: bool = False  # Valid only where it stands, since an earlier check or branch protects it.

    # These follow from the above.
    touches_memory: bool = field(init=False)
    observable: bool = field(init=False)  # It must run even if no value, cell or fold is read afterwards.
    has_effect: bool = field(init=False)  # It changes something, or is observable.
    stateless: bool = field(init=False)  # Its value, or its exception, depends on its operands alone.
    pure: bool = field(init=False)  # Stateless, and never raises.
    speculatable: bool = field(init=False)  # Pure and unguarded: it may run where the program would not.

    def __post_init__(self) -> None:
        visible = self.writes_memory or self.in_order or self.returns or self.pinned
        changes = visible or self.writes_cell or self.writes_fold or self.allocates
        self.touches_memory = self.reads_memory or self.writes_memory
        self.observable = visible or self.may_raise
        self.has_effect = changes or self.may_raise
        self.stateless = not (changes or self.reads_memory or self.reads_cell or self.reads_fold)
        self.pure = self.stateless and not self.may_raise
        self.speculatable = self.pure and not self.guarded


def combined(parts: Iterable[Effects]) -> Effects:
    """Whatever any of the parts does."""
    distinct = {id(part): part for part in parts}.values()
    names = (each.name for each in fields(Effects) if each.init)
    return Effects(**{name: any(getattr(part, name) for part in distinct) for name in names})
