"""Translates the functions of the native runtime to LLVM text."""

import ast
import functools
import itertools
from collections.abc import Container, Iterable
from pathlib import Path
from types import FunctionType
from typing import Any

from surefold.runtime.native.language import CACHE_LINE, FIELDS, Intrinsic, Static, on_windows
from surefold.support.abi import WORD

_BINARY = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "udiv",
    ast.Mod: "urem",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "ashr",
}
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge"}

# Intrinsics as instructions: {0} and {1} are the arguments, and {p} is the result of the line before.
_EVERYWHERE = {
    "min": ["call i64 @llvm.smin.i64(i64 {0}, i64 {1})"],
    "max": ["call i64 @llvm.smax.i64(i64 {0}, i64 {1})"],
    "abs": ["call i64 @llvm.abs.i64(i64 {0}, i1 false)"],
    "leading_zeros": ["call i64 @llvm.ctlz.i64(i64 {0}, i1 false)"],
    "stack": ["alloca i8, i64 {0}, align 16", "ptrtoint ptr {p} to i64"],
    "prefetch": ["inttoptr i64 {0} to ptr", "call void @llvm.prefetch.p0(ptr {p}, i32 {1}, i32 3, i32 1)"],
    "int32": ["trunc i64 {0} to i32", "sext i32 {p} to i64"],
    "double": ["bitcast i64 {0} to double"],
    "widen": [
        "trunc i64 {0} to i32",
        "bitcast i32 {p} to float",
        "fpext float {p} to double",
        "bitcast double {p} to i64",
    ],
    "narrow": [
        "bitcast i64 {0} to double",
        "fptrunc double {p} to float",
        "bitcast float {p} to i32",
        "zext i32 {p} to i64",
    ],
}
_ON_PLACES = {
    "address": ["ptrtoint ptr {0} to i64"],
    "atomic_load": ["load atomic i64, ptr {0} seq_cst, align 8"],
    "atomic_store": ["store atomic i64 {1}, ptr {0} seq_cst, align 8"],
    "atomic_add": ["atomicrmw add ptr {0}, i64 {1} seq_cst"],
    "atomic_replace": [
        "cmpxchg ptr {0}, i64 {1}, i64 {2} seq_cst seq_cst",
        "extractvalue {{i64, i1}} {p}, 1",
        "zext i1 {p} to i64",
    ],
}
_ARM64 = {
    "relax": ["call void @llvm.aarch64.isb(i32 15)"],
    "float_mode": ["call i64 @llvm.aarch64.get.fpcr()"],
    "set_float_mode": ["call void @llvm.aarch64.set.fpcr(i64 {0})"],
}
_X86_64 = {  # MXCSR is 0x1F80 by default, and its low six bits only record what has happened.
    "relax": ["call void @llvm.x86.sse2.pause()"],
    "float_mode": [
        "call void @llvm.x86.sse.stmxcsr(ptr %scratch)",
        "load i64, ptr %scratch",
        "and i64 {p}, u0xFFC0",
        "xor i64 {p}, u0x1F80",
    ],
    "set_float_mode": [
        "xor i64 {0}, u0x1F80",
        "store i64 {p}, ptr %scratch",
        "call void @llvm.x86.sse.ldmxcsr(ptr %scratch)",
    ],
}


def translate(exports: Iterable[Any], triple: str, linked: Container[Any] = ()) -> str:
    """A module that defines the exported functions and all that they use, except what is `linked` to it."""
    return _Module(list(exports), triple, linked).text()


@functools.cache
def _definitions(file: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse(Path(file).read_bytes())
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


class _Module:
    def __init__(self, exports: list[FunctionType], triple: str, linked: Container[Any]) -> None:
        self.exports, self.linked = exports, linked
        self.functions = list(exports)
        self.on_windows = "windows" in triple
        self.declarations: dict[str, str] = {}
        self.intrinsics = _EVERYWHERE | _ON_PLACES | (_X86_64 if triple.startswith("x86") else _ARM64)

    def text(self) -> str:
        bodies = [_Function(self, function).text() for function in self.functions]  # The list grows.
        return "\n".join([*self.declarations.values(), *bodies])

    def symbol(self, thing: FunctionType | Static) -> str:
        if isinstance(thing, Static):
            assert not self.linked, f"{thing.name} must have one address, so only the core may use it"
            self.declarations[thing.name] = (
                f"@{thing.name} = dso_local global [{thing.size} x i8] zeroinitializer, align {CACHE_LINE}"
            )
            return f"@{thing.name}"
        if thing in self.linked:
            words = ", ".join(["i64"] * thing.__code__.co_argcount)
            self.declarations[thing.__name__] = f"declare i64 @{thing.__name__}({words}) nounwind"
        elif thing not in self.functions:
            self.functions.append(thing)
        return f"@{thing.__name__}"


class _Function:
    def __init__(self, module: _Module, function: FunctionType) -> None:
        self.module = module
        self.function = function
        self.variables = function.__code__.co_varnames
        self.lines: list[str] = []
        self.serials = itertools.count()
        self.loops: list[tuple[str, str]] = []  # Where `continue` and `break` go.

    def text(self) -> str:
        function = self.function
        parameters = self.variables[: function.__code__.co_argcount]
        self.lines += ["%scratch = alloca i64", *(f"%{name}.cell = alloca i64" for name in self.variables)]
        self.lines += [f"store i64 %{name}.given, ptr %{name}.cell" for name in parameters]
        self.statements(_definitions(function.__code__.co_filename)[function.__name__].body)
        linkage = "dso_local" if function in self.module.exports else "internal"
        signature = f"@{function.__name__}({', '.join(f'i64 %{name}.given' for name in parameters)})"
        attributes = vars(function).get("attributes", "")
        return "\n".join(
            [f"define {linkage} i64 {signature} nounwind {attributes} {{", *self.lines, "ret i64 0", "}"]
        )

    def emit(self, instruction: str) -> str:
        if instruction.startswith(("store", "call void")):
            self.lines.append(instruction)
            return "0"
        name = f"%v{next(self.serials)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def labels(self, count: int) -> list[str]:
        return [f"b{next(self.serials)}" for _ in range(count)]

    def jump(self, target: str, then: str | None = None) -> None:
        """Ends the block, and starts the one called `then`."""
        self.lines += [f"br label %{target}", f"{then or self.labels(1)[0]}:"]

    def statements(self, body: list[ast.stmt]) -> None:
        for node in body:
            match node:
                case ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                    pass
                case ast.Expr(value):
                    self.value(value)
                case ast.Assign(targets, value):
                    word = self.value(value)
                    for target in targets:
                        self.store(target, word)
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self.store(target, self.value(value))
                case ast.AugAssign(target, operator, value):
                    self.store(target, self.value(ast.BinOp(target, operator, value)))
                case ast.Return(result):
                    self.lines += [f"ret i64 {self.value(result) if result else 0}", f"{self.labels(1)[0]}:"]
                case ast.Continue() | ast.Break():
                    self.jump(self.loops[-1][isinstance(node, ast.Break)])
                case ast.If(test, then, otherwise) if isinstance(known := self.outer(test), int):
                    self.statements(then if known else otherwise)
                case ast.If(test, then, otherwise):
                    yes, no, after = self.labels(3)
                    self.branch(test, yes, no, then=yes)
                    self.statements(then)
                    self.jump(after, then=no)
                    self.statements(otherwise)
                    self.jump(after, then=after)
                case ast.While(test, inner, []):
                    self.loop(test, inner, [])
                case ast.For(index, ast.Call(ast.Name("range"), bounds), inner, []):
                    start, stop, step, *_ = (
                        [ast.Constant(0)] * (len(bounds) == 1) + bounds + [ast.Constant(1)]
                    )
                    self.store(index, self.value(start))
                    test = ast.Compare(index, [ast.Lt()], [ast.Constant(self.value(stop))])
                    self.loop(test, inner, [ast.AugAssign(index, ast.Add(), step)])  # type: ignore[arg-type]
                case _:
                    raise SyntaxError(f"not in the runtime's language: {ast.unparse(node)}")

    def loop(self, test: ast.expr, body: list[ast.stmt], step: list[ast.stmt]) -> None:
        top, inside, again, after = self.labels(4)
        self.jump(top, then=top)
        self.branch(test, inside, after, then=inside)
        self.loops.append((again, after))
        self.statements(body)
        self.loops.pop()
        self.jump(again, then=again)
        self.statements(step)
        self.jump(top, then=after)

    def branch(self, test: ast.expr, yes: str, no: str, then: str) -> None:
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                self.branch(operand, no, yes, then)
            case ast.BoolOp(operator, [*first, last]):
                for operand, rest in zip(first, self.labels(len(first)), strict=True):
                    targets = (rest, no) if isinstance(operator, ast.And) else (yes, rest)
                    self.branch(operand, *targets, then=rest)
                self.branch(last, yes, no, then)
            case ast.Compare(left, [comparison], [right]):
                flag = self.emit(
                    f"icmp {_COMPARISONS[type(comparison)]} i64 {self.value(left)}, {self.value(right)}"
                )
                self.lines += [f"br i1 {flag}, label %{yes}, label %{no}", f"{then}:"]
            case ast.Compare(left, comparisons, rights):
                links = zip([left, *rights], comparisons, rights, strict=False)
                self.branch(
                    ast.BoolOp(ast.And(), [ast.Compare(a, [o], [b]) for a, o, b in links]), yes, no, then
                )
            case _:
                self.branch(ast.Compare(test, [ast.NotEq()], [ast.Constant(0)]), yes, no, then)

    def place(self, node: ast.expr) -> tuple[str, int]:
        """A pointer, and the number of bits there."""
        match node:
            case ast.Name(name):
                return f"%{name}.cell", 64
            case ast.Attribute(record, name):
                base, offset, bits = self.value(record), str(FIELDS[name].offset), FIELDS[name].bits
            case ast.Subscript(words, index):
                base, offset, bits = self.value(words), self.emit(f"mul i64 {self.value(index)}, {WORD}"), 64
        pointer = self.emit(f"inttoptr i64 {base} to ptr")
        return self.emit(f"getelementptr i8, ptr {pointer}, i64 {offset}"), bits

    def store(self, target: ast.expr, word: str) -> None:
        pointer, bits = self.place(target)
        word = word if bits == 64 else self.emit(f"trunc i64 {word} to i{bits}")
        self.emit(f"store i{bits} {word}, ptr {pointer}")

    def outer(self, node: ast.expr) -> Any:
        """What a name means in the function's module, or None if it is local."""
        if not isinstance(node, ast.Name) or node.id in self.variables:
            return None
        thing = self.function.__globals__.get(node.id, Intrinsic(node.id))
        return int(self.module.on_windows) if thing is on_windows else thing

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(constant):
                return constant if isinstance(constant, str) else str(int(constant))  # type: ignore[arg-type]
            case ast.Name() if (thing := self.outer(node)) is not None:
                if isinstance(thing, int):
                    return str(thing)
                return self.emit(f"ptrtoint ptr {self.module.symbol(thing)} to i64")
            case ast.Attribute(record, "SIZE"):
                return str(self.outer(record).SIZE)
            case ast.Name() | ast.Attribute() | ast.Subscript():
                pointer, bits = self.place(node)
                word = self.emit(f"load i{bits}, ptr {pointer}")
                return word if bits == 64 else self.emit(f"sext i{bits} {word} to i64")
            case ast.BinOp(left, operator, right):
                a, b = self.value(left), self.value(right)
                if isinstance(operator, ast.Mult) and (a + b).isdigit():
                    return str(int(a) * int(b))
                return self.emit(f"{_BINARY[type(operator)]} i64 {a}, {b}")
            case ast.UnaryOp(ast.USub(), operand):
                return self.emit(f"sub i64 0, {self.value(operand)}")
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return self.value(ast.IfExp(node, ast.Constant(1), ast.Constant(0)))
            case ast.IfExp(test, then, otherwise):
                yes, no, after = self.labels(3)
                self.branch(test, yes, no, then=yes)
                for arm, following in ((then, no), (otherwise, after)):
                    self.emit(f"store i64 {self.value(arm)}, ptr %scratch")
                    self.jump(after, then=following)
                return self.emit("load i64, ptr %scratch")
            case ast.Call(callee, arguments, []):
                return self.call(callee, arguments)
        raise SyntaxError(f"not in the runtime's language: {ast.unparse(node)}")

    def call(self, callee: ast.expr, arguments: list[ast.expr]) -> str:
        thing = self.outer(callee)
        if isinstance(thing, Intrinsic):
            words = [self.place(arguments[0])[0]] if thing.name in _ON_PLACES else []
            words += [self.value(argument) for argument in arguments[len(words) :]]
            if thing.name == "stack" and words[0].isdigit():  # Part of the fixed frame, even in a loop.
                name = f"%v{next(self.serials)}"
                self.lines.insert(0, f"{name} = alloca [{words[0]} x i8], align 16")
                return self.emit(f"ptrtoint ptr {name} to i64")
            result = ""
            for line in self.module.intrinsics[thing.name]:
                result = self.emit(line.format(*words, p=result))
            return result
        types = [
            "double" if isinstance(a, ast.Call) and self.outer(a.func) == Intrinsic("double") else "i64"
            for a in arguments
        ]
        if isinstance(thing, FunctionType):
            assert len(arguments) == thing.__code__.co_argcount, f"wrong arguments for {thing.__name__}"
            target = self.module.symbol(thing)
        elif isinstance(callee, ast.Attribute) and self.outer(callee.value) == Intrinsic("c"):
            target = f"@{callee.attr}"
            self.module.declarations[callee.attr] = f"declare i64 {target}({', '.join(types)}) nonlazybind"
        else:
            target = self.emit(f"inttoptr i64 {self.value(callee)} to ptr")
        passed = ", ".join(f"{type_} {self.value(a)}" for type_, a in zip(types, arguments, strict=True))
        return self.emit(f"call i64 {target}({passed})")
