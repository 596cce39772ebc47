"""Source code as a tree whose parts can be swapped for others of their kind."""

import textwrap
from dataclasses import dataclass, field


@dataclass(eq=False)
class Tree:
    kind: str  # A type such as "int" or "float32[n]"; "statement"; or a list: "block" or "items".
    template: str = ""
    parts: list = field(default_factory=list)

    def __str__(self):
        if self.kind == "block":
            return textwrap.indent("\n".join(map(str, self.parts)) or "pass", "    ")
        if self.kind == "items":
            return "(" + "".join(f"{part}, " for part in self.parts).rstrip() + ")"
        return self.template.format(*self.parts)

    def walk(self):
        yield self
        for part in self.parts:
            yield from part.walk()

    def copy(self):
        return Tree(self.kind, self.template, [part.copy() for part in self.parts])


def tree(kind, template, *parts):
    return Tree(kind, template, list(parts))


def statement(template, *parts):
    return tree("statement", template, *parts)
