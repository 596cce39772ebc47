"""The loads and stores of a wide or tiled batch (`transforms.gpu.batches`). The body works on copies.

`first` is the loop's index at the start of the warp's batch, all of whose iterations exist.
"""

from surefold.backend.cuda.context import KernelContext, address_of
from surefold.backend.llvm import memory
from surefold.backend.llvm.context import Context
from surefold.backend.llvm.writer import Value, constant, type_of
from surefold.ir.nodes import For, Kind, Op
from surefold.runtime.cuda.protocol import WARP
from surefold.transforms.gpu.batches import WIDEST, Batch, Row


class Copies:
    """Of a wide batch, on each thread's stack, which LLVM keeps in registers."""

    def __init__(self, c: KernelContext, loop: For, batch: Batch, first: Value) -> None:
        self._c, self._f, self._loop, self._batch, self._first = c, c.f, loop, batch, first
        self._places: dict[Op, Value] = {}  # By each row's first access: this thread's first element.
        self._gap = 1  # From there to its next, in elements.

    def offset(self, step: int) -> Value:
        """Of one of this thread's iterations, from the first."""
        f, width = self._f, self._batch.width
        return f.binary(
            "add", f.binary("mul", self._c.lane, width), step // width * width * WARP + step % width
        )

    def is_possible(self) -> Value:
        """The same for the whole warp."""
        batch = self._batch
        return self._are_aligned(
            [(row, batch.width * row.item_size) for row in (*batch.loads, *batch.stores)]
        )

    def fetch(self) -> None:
        f, batch = self._f, self._batch
        self._places = {
            row.first: f.stack(batch.size * row.item_size) for row in (*batch.loads, *batch.stores)
        }
        for row in batch.loads:
            for step in range(0, batch.size, batch.width):
                source, size = self._address(row, self.offset(step)), batch.width * row.item_size
                f.store(self._place(row, step), self._load(source, size, row))

    def run_head(self, step: int) -> None:
        c = self._c
        rows = {op: row for row in self._batch.loads for op in row.offsets}
        for op in self._batch.head:
            if row := rows.get(op):
                c.values[op] = load_from(
                    c, op, c.f.offset(self._place(row, step), row.offsets[op] * row.item_size)
                )
            else:
                c.region([op])

    def targets(self, step: int) -> dict[Op, Value]:
        """Where that iteration's stores go for now."""
        return {row.first: self._place(row, step) for row in self._batch.stores}

    def flush(self, done: Value | None) -> None:
        """If an iteration can fail, `done` is an offset, and this thread has finished those before it."""
        f, batch, after = self._f, self._batch, self._f.label()
        if not batch.stores:
            return
        all_done = constant(True, "i1") if done is None else f.compare("uge", done, batch.size * WARP)
        with f.when(self._may_store_widely(all_done), usually=True):
            for row in batch.stores:
                self._store_widely(row)
            f.jump(after)
        for step in range(batch.size):
            with f.when(constant(True, "i1") if done is None else f.compare("ult", self.offset(step), done)):
                for row in batch.stores:
                    item = f.load(self._place(row, step), f"i{8 * row.item_size}")
                    f.store(self._address(row, self.offset(step)), item, self._note(row))
        f.at(after)

    def _may_store_widely(self, all_done: Value) -> Value:
        return all_done

    def _store_widely(self, row: Row) -> None:
        size = self._batch.width * row.item_size
        for step in range(0, self._batch.size, self._batch.width):
            value = self._f.load(self._place(row, step), *_vector(size, row))
            self._store(self._address(row, self.offset(step)), value, size, self._note(row))

    def _place(self, row: Row, step: int) -> Value:
        return self._f.offset(self._places[row.first], step * self._gap * row.item_size)

    def _address(self, row: Row, offset: Value | int) -> Value:
        c = self._c
        c.values[self._loop.index] = c.f.binary("add", self._first, offset)
        c.region(list(self._batch.positions))
        return address_of(c, row.first)

    def _skew(self, address: Value, size: int) -> Value:
        return self._f.binary("and", self._f.cast("ptrtoint", address, "i64"), size - 1)

    def _are_aligned(self, rows: list[tuple[Row, int]]) -> Value:
        misfit = constant(0)
        for row, size in rows:
            misfit = self._f.binary("or", misfit, self._skew(self._address(row, 0), size))
        return self._f.compare("eq", misfit, 0)

    def _note(self, row: Row) -> str:
        return self._c.unit.alias_notes.get(row.first.args[0].attr, "")

    def _load(self, address: Value, size: int, row: Row, is_array: bool = True) -> Value:
        vector, note = _vector(size, row), self._note(row) * is_array
        return self._f.new(f"load {type_of(*vector)}, {address}, align {size}{note}", *vector)

    def _store(self, address: Value, value: Value, size: int, note: str = "") -> None:
        self._f.do(f"store {value}, {address}, align {size}{note}")


class Tiles(Copies):
    """In the warp's own part of shared memory. A row is loaded as the aligned words that hold any of it."""

    def __init__(self, c: KernelContext, loop: For, batch: Batch, first: Value, room: Value) -> None:
        super().__init__(c, loop, batch, first)
        self._gap, self._tiles = WARP, dict[Op, Value]()
        for row in (*batch.loads, *batch.stores):
            self._tiles[row.first], room = room, c.f.offset(room, row.tile_size(batch.size))

    def is_possible(self) -> Value:
        return constant(True, "i1")

    def fetch(self) -> None:
        c, f, words = self._c, self._f, []
        for row in (*self._batch.loads, *self._batch.stores):
            self._places[row.first] = f.offset(self._tiles[row.first], f.binary("mul", c.lane, row.item_size))
        for row in self._batch.loads:
            address = self._address(row, 0)
            skew = self._skew(address, WIDEST)
            self._places[row.first] = f.offset(self._places[row.first], skew)
            last = f.binary("and", f.binary("add", skew, row.reach(self._batch.size) - 1), -WIDEST)
            for place in self._words(row.tile_size(self._batch.size)):
                # A lane with no word of its own loads the last, since a branch would hold the others up.
                source = f.offset(address, f.binary("sub", f.intrinsic("umin", place, last), skew))
                words.append((row, place, f.compare("ule", place, last), self._load(source, WIDEST, row)))
        c.meet_in_warp()
        for row, place, is_own, word in words:
            with f.when(is_own):
                self._store(f.offset(self._tiles[row.first], place), word, WIDEST)
        c.meet_in_warp()

    def _may_store_widely(self, all_done: Value) -> Value:
        c, f = self._c, self._f
        c.meet_in_warp()
        in_all_lanes = f.compare("eq", c.ballot(f.invert(all_done)), 0)
        return f.binary("and", in_all_lanes, self._are_aligned([(row, WIDEST) for row in self._batch.stores]))

    def _store_widely(self, row: Row) -> None:
        f, size, address = self._f, row.reach(self._batch.size), self._address(row, 0)
        for place in self._words(size):
            with f.when(f.compare("ult", place, size)):
                word = self._load(f.offset(self._tiles[row.first], place), WIDEST, row, is_array=False)
                self._store(f.offset(address, place), word, WIDEST, self._note(row))

    def _words(self, size: int) -> list[Value]:
        """The offsets of this lane's, in so many bytes or a few more."""
        own = self._f.binary("mul", self._c.lane, WIDEST)
        return [self._f.binary("add", own, start) for start in range(0, size, WIDEST * WARP)]


def _vector(size: int, row: Row) -> tuple[str, int]:
    bits = min(8 * size, 64, max(32, 8 * row.item_size))
    return f"i{bits}", 8 * size // bits


def _buffer_at(c: Context, access: Op, place: Value) -> Op:
    address = Op("input", Kind.ADDRESS)
    c.values[address] = place
    return Op("buffer", Kind.BUFFER, (address,), access.args[0].attr)


def load_from(c: Context, load: Op, place: Value) -> Value:
    """A load's value, from a copy of its element."""
    copy = Op("load", load.kind, (_buffer_at(c, load, place),))
    copy.lo, copy.hi = load.lo, load.hi
    return memory.load(c, copy)


def store_to(c: Context, store: Op, place: Value) -> None:
    memory.store(c, Op("store", Kind.VOID, (_buffer_at(c, store, place), store.args[-1])))
