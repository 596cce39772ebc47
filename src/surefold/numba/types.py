"""`numba.types`: what signatures are written in, and what an overload is asked about."""

import weakref
from collections import abc
from typing import TYPE_CHECKING
from typing import Any as _Any

import numpy as np

_known: weakref.WeakValueDictionary[_Any, "Type"] = weakref.WeakValueDictionary()


class _Interned(type):
    """Equal types are one object, so a guard can test a type by its identity."""

    def __call__(cls, /, *args: _Any, **keywords: _Any) -> _Any:
        made = super().__call__(*args, **keywords)
        return _known.setdefault((type(made), made.key), made)


class Signature:
    def __init__(self, return_type: "Type | None", args: abc.Iterable["Type"]) -> None:
        self.return_type, self.args = return_type, tuple(args)

    def __repr__(self) -> str:
        return f"{self.args} -> {self.return_type}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Signature) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.args)

    def as_type(self) -> "FunctionType":
        return FunctionType(self)


class Type(metaclass=_Interned):
    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def key(self) -> _Any:
        return self.name

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[_Any, ...]:
        return _restored, (type(self), vars(self))

    def __call__(self, /, *args: _Any) -> _Any:
        """A signature with this result, or a number converted to this type."""
        if len(args) == 1 and not isinstance(args[0], Type):
            return self.cast_python_value(args[0])
        return Signature(self, args)

    def __getitem__(self, axes: _Any) -> _Any:
        """`float64[:, ::1]` is an array in C order."""
        steps = [axis.step for axis in (axes if isinstance(axes, tuple) else (axes,))]
        return Array(self, len(steps), "C" if steps[-1] == 1 else "F" if steps[0] == 1 else "A")

    def cast_python_value(self, value: _Any) -> _Any:
        raise TypeError(f"a value cannot be converted to {self}")


def _restored(cls: type[Type], state: dict[str, _Any]) -> Type:
    made = object.__new__(cls)
    vars(made).update(state)
    return _known.setdefault((cls, made.key), made)


class _Scalar(Type):
    def cast_python_value(self, value: _Any) -> _Any:
        return np.dtype(self.name).type(value)


class Boolean(_Scalar):
    pass


class Number(_Scalar):
    @property
    def bitwidth(self) -> int:
        return 8 * np.dtype(self.name).itemsize

    def __lt__(self, other: "Number") -> bool:
        return self.bitwidth < other.bitwidth


class Integer(Number):
    @classmethod
    def from_bitwidth(cls, bitwidth: int, signed: bool = True) -> "Integer":
        return Integer(f"{'u' * (not signed)}int{bitwidth}")

    @property
    def signed(self) -> bool:
        return self.name[0] == "i"

    @property
    def minval(self) -> int:
        return int(np.iinfo(self.name).min)

    @property
    def maxval(self) -> int:
        return int(np.iinfo(self.name).max)


class Float(Number):
    pass


class Complex(Number):
    @property
    def underlying_float(self) -> Float:
        return Float(f"float{self.bitwidth // 2}")


class NoneType(Type):
    pass


class UnicodeType(Type):
    pass


class Literal(Type):
    """A number or a string whose value is known while compiling."""

    literal_type: Type

    def __init__(self, value: _Any) -> None:
        self.literal_value, self.name = value, self.literal_type.name

    @property
    def key(self) -> _Any:
        return self.literal_value

    def __repr__(self) -> str:
        return f"Literal[{type(self.literal_value).__name__}]({self.literal_value})"


class Omitted(Type):
    """A parameter that is left to its default."""

    def __init__(self, value: _Any) -> None:
        super().__init__(f"omitted(default={value!r})")
        self.value = value


class CharSeq(Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"{type(self).__name__}[{count}]")
        self.count = count


class UnicodeCharSeq(CharSeq):
    pass


class Bytes(Type):
    """Of `bytes`."""


class SliceType(Type):
    """Of a slice, with or without a step."""


class RangeType(Type):
    """Of a range."""


class NumPyRandomGeneratorType(Type):
    def __init__(self, name: str = "") -> None:
        super().__init__("NumPyRandomGeneratorType")


class RawPointer(Type):
    pass


class CPointer(Type):
    def __init__(self, dtype: Type) -> None:
        super().__init__(f"{dtype}*")
        self.dtype = dtype


class WrapperAddressProtocol:
    """A C function. A subclass defines `__wrapper_address__()` and `signature()`."""


class Optional(Type):
    def __init__(self, typ: Type) -> None:
        super().__init__(f"OptionalType({typ})")
        self.type = typ


class IterableType(Type):
    pass


class Container(IterableType):
    pass


class Sequence(Container):
    pass


class ArrayCompatible(Type):
    pass


class Buffer(IterableType, ArrayCompatible):
    pass


class Array(Buffer):
    def __init__(
        self, dtype: Type, ndim: int, layout: str, readonly: bool = False, aligned: bool = True
    ) -> None:
        if layout not in ("A", "C", "F"):
            raise ValueError(f"an array's layout is 'C', 'F' or 'A', not {layout!r}")
        super().__init__(f"{'readonly ' * readonly}array({dtype}, {ndim}d, {layout})")
        self.dtype, self.ndim, self.layout, self.mutable = dtype, ndim, layout, not readonly

    def copy(
        self, dtype: _Any = None, ndim: _Any = None, layout: _Any = None, readonly: _Any = None
    ) -> "Array":
        rank, is_locked = self.ndim if ndim is None else ndim, not self.mutable
        return Array(
            dtype or self.dtype, rank, layout or self.layout, is_locked if readonly is None else readonly
        )


class Record(Type):
    def __init__(self, dtype: np.dtype[_Any]) -> None:
        super().__init__(f"Record({dtype})")
        self.dtype, self.size = dtype, dtype.itemsize

    @classmethod
    def make_c_struct(cls, name_types: abc.Iterable[tuple[str, Type]]) -> "Record":
        return cls(np.dtype([(name, kind.name) for name, kind in name_types], align=True))

    @property
    def fields(self) -> abc.Mapping[str, _Any]:
        return self.dtype.fields or {}


class NPDatetime(_Scalar):
    def __init__(self, unit: str) -> None:
        super().__init__(f"datetime64[{unit}]")
        self.unit = unit


class NPTimedelta(_Scalar):
    def __init__(self, unit: str) -> None:
        super().__init__(f"timedelta64[{unit}]")
        self.unit = unit


class BaseTuple(Type):
    instance_class: type | None = None

    def __init__(self, types: abc.Iterable[Type]) -> None:
        self.types = tuple(types)
        self.count = len(self.types)
        title = self.instance_class.__name__ if self.instance_class else type(self).__name__
        is_uniform = isinstance(self, Sequence) and self.types
        shown = f"{self.types[0]} x {self.count}" if is_uniform else ", ".join(map(str, self.types))
        super().__init__(f"{title}({shown})")

    @staticmethod
    def from_types(types: abc.Iterable[Type], cls: type | None = None) -> "BaseTuple":
        types = tuple(types)
        if len(set(types)) != 1:
            return NamedTuple(types, cls) if cls else Tuple(types)
        return NamedUniTuple(types[0], len(types), cls) if cls else UniTuple(types[0], len(types))

    @property
    def key(self) -> _Any:
        return self.types, self.instance_class

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> abc.Iterator[Type]:
        return iter(self.types)

    def __getitem__(self, position: _Any) -> _Any:
        return self.types[position]


class BaseAnonymousTuple(BaseTuple):
    pass


class Tuple(BaseAnonymousTuple):
    def __new__(cls, types: abc.Iterable[Type]) -> _Any:
        """With items of one type, it is a `UniTuple`."""
        is_uniform = isinstance(types, abc.Sequence) and len(set(types)) == 1
        return UniTuple(types[0], len(types)) if is_uniform else super().__new__(cls)  # type: ignore[index,arg-type]


class UniTuple(BaseAnonymousTuple, Sequence):
    def __init__(self, dtype: Type, count: int) -> None:
        super().__init__([dtype] * count)
        self.dtype = dtype


class BaseNamedTuple(BaseTuple):
    def __init__(self, types: abc.Iterable[Type], cls: _Any) -> None:
        self.instance_class, self.fields = cls, cls._fields
        super().__init__(types)


class NamedTuple(BaseNamedTuple):
    pass


class NamedUniTuple(BaseNamedTuple, Sequence):
    def __init__(self, dtype: Type, count: int, cls: type) -> None:
        super().__init__([dtype] * count, cls)
        self.dtype = dtype


class _Holder(IterableType):
    def __init__(self, dtype: Type, reflected: bool = False) -> None:
        super().__init__(f"{type(self).__name__}[{dtype}]")
        self.dtype = self.item_type = dtype


class List(_Holder, Sequence):
    """Python's own list."""


class Set(_Holder, Container):
    pass


class ListType(_Holder):
    """`typed.List`."""


class DictType(IterableType):
    def __init__(self, keyty: Type, valty: Type) -> None:
        super().__init__(f"DictType[{keyty},{valty}]")
        self.key_type, self.value_type = keyty, valty


class Callable(Type):
    pass


class Dispatcher(Callable):
    def __init__(self, function: _Any) -> None:
        super().__init__(f"type({function!r})")


class FunctionType(Type):
    def __init__(self, signature: Signature) -> None:
        super().__init__(f"FunctionType[{signature}]")
        self.signature = signature


class DTypeSpec(Type):
    def __init__(self, dtype: Type) -> None:
        super().__init__(f"{type(self).__name__}({dtype})")
        self.dtype = self.instance_type = dtype


class DType(DTypeSpec):
    pass


class NumberClass(DTypeSpec, Callable):
    pass


class ClassInstanceType(Type):
    """An instance of a `jitclass`."""


class DeferredType(Type):
    """Stands for a `jitclass` that is not defined yet."""

    def __init__(self) -> None:
        super().__init__("DeferredType")

    def define(self, kind: Type) -> None:
        """An attribute takes the class of what is assigned to it, so nothing needs recording."""


class StructRef(Type):
    pass


boolean = bool_ = b1 = Boolean("bool")
int8 = i1 = char = Integer("int8")
int16 = i2 = short = Integer("int16")
int32 = i4 = intc = Integer("int32")
int64 = i8 = intp = int_ = long_ = longlong = ssize_t = Integer("int64")
uint8 = u1 = byte = uchar = Integer("uint8")
uint16 = u2 = ushort = Integer("uint16")
uint32 = u4 = uintc = Integer("uint32")
uint64 = u8 = uintp = uint = ulong = ulonglong = size_t = Integer("uint64")
float16 = Float("float16")
float32 = f4 = Float("float32")
float64 = f8 = double = Float("float64")
complex64 = c8 = Complex("complex64")
complex128 = c16 = Complex("complex128")
none = void = NoneType("none")
string = unicode_type = UnicodeType("unicode_type")
pyobject, Any, voidptr = Type("pyobject"), Type("any"), RawPointer("void*")
slice2_type, slice3_type = SliceType("slice<a:b>"), SliceType("slice<a:b:c>")
npy_rng = NumPyRandomGeneratorType()
optional, deferred_type = Optional, DeferredType

signed_domain = frozenset((int8, int16, int32, int64))
unsigned_domain = frozenset((uint8, uint16, uint32, uint64))
integer_domain = signed_domain | unsigned_domain
real_domain = frozenset((float32, float64))
complex_domain = frozenset((complex64, complex128))
number_domain = integer_domain | real_domain | complex_domain


class IntegerLiteral(Literal, Integer):
    literal_type = int64


class BooleanLiteral(Literal, Boolean):
    literal_type = boolean


class StringLiteral(Literal):
    literal_type = string


def literal(value: _Any) -> Literal:
    return {bool: BooleanLiteral, int: IntegerLiteral, str: StringLiteral}[type(value)](value)


def unliteral(kind: Type) -> Type:
    return kind.literal_type if isinstance(kind, Literal) else kind


if not TYPE_CHECKING:

    def __getattr__(name):
        """Numba has many more, which only its compiler's internals can use."""
        from surefold.numba.internals import internal

        return internal(__name__, name)
