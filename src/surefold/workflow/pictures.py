"""A graph as Mermaid, DOT or SVG, with a deadlock highlighted. Users' names are always escaped."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterator

from surefold.support.diagnostics import preformatted
from surefold.workflow.errors import DeadlockError
from surefold.workflow.nodes import Node
from surefold.workflow.plan import Plan

_FILLS = {"plain": "#eef2f7", "blocked": "#ffb3b3", "holder": "#ffe08a", "lost": "#d9c2ff"}
_RED = "#cc0000"
_NOTEBOOK_LIMIT = 500  # Nodes. A larger picture is unreadable, and slows the page.
_HOLDERS_DRAWN = 8  # For each waiter: a semaphore may have thousands of both.
_WIDTH, _HEIGHT, _GAP, _LABEL_LENGTH = 190, 28, 26, 26


class Picture:
    """Blocked nodes are red, with a dashed arrow to each holder, in yellow. Lost signals are purple."""

    def __init__(self, plan: Plan, deadlock: DeadlockError | None = None) -> None:
        self._plan = plan
        self._roles: dict[Node, str] = {}
        self._waits_for: list[tuple[int, int]] = []
        if deadlock is not None:
            self._roles.update(dict.fromkeys(deadlock.lost_signals, "lost"))
            for wait in deadlock.waits:
                for holder in wait.holders[:_HOLDERS_DRAWN]:
                    self._roles.setdefault(holder, "holder")
                    self._waits_for.append((wait.node.index, holder.index))
                self._roles[wait.node] = "blocked"

    def mermaid(self) -> str:
        lines = ["flowchart TD"]
        for number, (lane, nodes) in enumerate(self._lanes().items()):
            boxes = [f'  n{node.index}["{_mermaid_text(node.label)}"]' for node in nodes]
            lines += (
                boxes
                if lane is None
                else [f'  subgraph lane{number}["{_mermaid_text(lane)}"]', *boxes, "  end"]
            )
        lines += [f"  n{before} --> n{after}" for before, after in self._edges()]
        lines += [f"  n{waiter} -. waits for .-> n{holder}" for waiter, holder in self._waits_for]
        lines += [
            f"  style n{node.index} fill:{_FILLS[role]},color:#000" for node, role in self._roles.items()
        ]
        return "\n".join(lines) + "\n"

    def dot(self) -> str:
        lines = ["digraph workflow {", "  node [shape=box, style=filled];"]
        for number, (lane, nodes) in enumerate(self._lanes().items()):
            boxes = [
                f'  n{node.index} [label="{_dot_text(node.label)}", fillcolor="{self._fill(node)}"];'
                for node in nodes
            ]
            if lane is not None:
                boxes = [f'  subgraph cluster_{number} {{ label="{_dot_text(lane)}";', *boxes, "  }"]
            lines += boxes
        lines += [f"  n{before} -> n{after};" for before, after in self._edges()]
        style = f'label="waits for", style=dashed, color="{_RED}", constraint=false'
        lines += [f"  n{waiter} -> n{holder} [{style}];" for waiter, holder in self._waits_for]
        return "\n".join([*lines, "}"]) + "\n"

    def svg(self) -> str:
        """A drawing that needs no other program: a row for each depth and a column for each lane."""
        lanes = [lane for lane in self._lanes() if lane is not None]
        corners = self._layout(lanes)
        width = max((x for x, _ in corners), default=0) + _WIDTH + _GAP
        height = max((y for _, y in corners), default=0) + _HEIGHT + _GAP
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" text-anchor="middle">',
            '<marker id="surefold-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" '
            'markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="#555"/></marker>',
            '<rect width="100%" height="100%" fill="#fff"/>',
        ]
        for column, lane in enumerate(lanes):
            middle = _GAP + column * (_WIDTH + _GAP) + _WIDTH // 2
            parts.append(f'<text x="{middle}" y="18" font-weight="bold">{_svg_label(lane)}</text>')
        parts += [_arrow(corners[a], corners[b], 'stroke="#555"') for a, b in self._edges()]
        for node, (x, y) in zip(self._plan.nodes, corners, strict=True):
            parts.append(
                f"<g><title>{html.escape(_printable(str(node)))}</title>"
                f'<rect x="{x}" y="{y}" width="{_WIDTH}" height="{_HEIGHT}" rx="5" '
                f'fill="{self._fill(node)}" stroke="#555"/>'
                f'<text x="{x + _WIDTH // 2}" y="{y + 18}">{_svg_label(node.label)}</text></g>'
            )
        dashed = f'stroke="{_RED}" stroke-dasharray="5 3"'
        parts += [_arrow(corners[waiter], corners[holder], dashed) for waiter, holder in self._waits_for]
        return "\n".join([*parts, "</svg>"])

    def html(self, caption: str) -> str:
        return f"{preformatted(html.escape(caption))}\n{self._repr_svg_() or ''}"

    def _repr_svg_(self) -> str | None:
        return self.svg() if len(self._plan.nodes) <= _NOTEBOOK_LIMIT else None

    def __repr__(self) -> str:
        return f"<Picture of {len(self._plan.nodes)} nodes: see .mermaid(), .dot() and .svg()>"

    def _fill(self, node: Node) -> str:
        return _FILLS[self._roles.get(node, "plain")]

    def _lanes(self) -> dict[str | None, list[Node]]:
        lanes = defaultdict(list)
        for node in self._plan.nodes:
            lanes[node.lane].append(node)
        return lanes

    def _edges(self) -> Iterator[tuple[int, int]]:
        return ((before, after) for before, afters in enumerate(self._plan.successors) for after in afters)

    def _layout(self, lanes: list[str]) -> list[tuple[int, int]]:
        """The top left corner of each node's box."""
        columns = {lane: column for column, lane in enumerate(lanes)}
        rows = {node: self._plan.depths[node] for node in self._plan.order}
        last_row = max(rows.values(), default=-1)
        filled: Counter[int] = Counter()
        corners = []
        for node in self._plan.nodes:
            if node.index not in rows:  # On or behind a cycle, so it has no depth.
                rows[node.index] = last_row = last_row + 1
            row = rows[node.index]
            column = len(lanes) + filled[row] if node.lane is None else columns[node.lane]
            filled[row] += node.lane is None
            corners.append((_GAP + column * (_WIDTH + _GAP), _GAP + row * (_HEIGHT + _GAP)))
        return corners


def _arrow(tail: tuple[int, int], head: tuple[int, int], style: str) -> str:
    (x1, y1), (x2, y2) = tail, head
    start, end = (y1 + _HEIGHT, y2) if y1 < y2 else (y1, y2 + _HEIGHT)
    ends = f'x1="{x1 + _WIDTH // 2}" y1="{start}" x2="{x2 + _WIDTH // 2}" y2="{end}"'
    return f'<line {ends} {style} marker-end="url(#surefold-arrow)"/>'


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _svg_label(text: str) -> str:
    return html.escape(_printable(text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "…"))


def _dot_text(text: str) -> str:
    # Graphviz expands HTML entities in ordinary labels too.
    return _printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _mermaid_text(text: str) -> str:
    # Mermaid reads HTML, Markdown and directives inside quotes, so other punctuation goes as entities.
    letters = _printable(text) or " "
    return "".join(letter if letter.isalnum() or letter in " '" else f"#{ord(letter)};" for letter in letters)
