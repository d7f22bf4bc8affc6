"""Read YAML without retyping any value, and remember the line of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from signoff.errors import SignoffError

MOST_BYTES = 4 * 2**20
MOST_DEPTH = 32
MOST_VALUES = 500_000

_MERGE = "<<"


@dataclass
class Node:
    """A value, with what is needed to point at its parts and to bound its aliases."""

    value: Any
    line: int
    parts: dict[Any, "Node"] = field(default_factory=dict)
    size: int = 1
    depth: int = 0

    def line_of(self, path: tuple[Any, ...]) -> int:
        """The line of the value at `path`, or of the nearest one above it."""
        node = self
        for step in path:
            if step not in node.parts and isinstance(step, int) and step < len(node.parts):
                step = list(node.parts)[step]
            node = node.parts.get(step, node)
        return node.line


def read_yaml(content: bytes, name: str) -> Node:
    """Every scalar stays text, except that an unquoted `null`, or nothing at all, is None."""
    if len(content) > MOST_BYTES:
        raise SignoffError(f"the file is larger than {MOST_BYTES // 2**20} MiB", "Split it.", place=name)
    try:
        return _Reader(yaml.parse(content, Loader=yaml.CBaseLoader), name).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        lines = content.splitlines()
        tabbed = mark and mark.line < len(lines) and lines[mark.line].lstrip(b" ").startswith(b"\t")
        raise SignoffError(
            f"invalid YAML: {error.problem} {error.context or ''}".rstrip(),
            "Indent with spaces, not tabs."
            if tabbed
            else "Check the indentation and brackets, and put text that holds `: `, `#` or `\\` in single quotes.",
            place=f"{name}:{mark.line + 1}" if mark else name,
        ) from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        cause = f"the text is not in the UTF-8 encoding, or holds a control character ({error.reason})"
        raise SignoffError(cause, "Save the file as UTF-8.", place=f"{name}:{line}") from None


class _Reader:
    def __init__(self, events: Iterator[Any], name: str) -> None:
        self.events = events
        self.name = name
        self.anchors: dict[str, Node] = {}

    def refusal(self, line: int, cause: str, remedy: str) -> SignoffError:
        return SignoffError(cause, remedy, place=f"{self.name}:{line}")

    def document(self) -> Node:
        documents = [
            self.node(next(self.events), 0) for event in self.events if isinstance(event, yaml.DocumentStartEvent)
        ]
        filled = [document for document in documents if document.value is not None]
        if not filled:
            raise self.refusal(1, "the file is empty", "Fill it in, or delete it.")
        if len(filled) > 1:
            raise self.refusal(filled[1].line, "the file holds a second YAML document", "Give it a file of its own.")
        return filled[0]

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        too_deep = f"values are nested more than {MOST_DEPTH} deep", "Check the brackets and aliases."
        if depth > MOST_DEPTH:
            raise self.refusal(line, *too_deep)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refusal(line, f"the alias `*{event.anchor}` has no anchor before it", "Define it first.")
            return self.anchors[event.anchor]
        if event.tag:
            raise self.refusal(line, f"the YAML tag `{event.tag}` has no meaning here", "Remove it, or add quotes.")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(None if not event.style and event.value in ("null", "") else event.value, line)
            # A long text counts as many values, or aliases could repeat it into gigabytes.
            node.size += len(event.value) // 64
        elif isinstance(event, yaml.SequenceStartEvent):
            parts = dict(enumerate(self.children(depth, line)))
            node = Node([part.value for part in parts.values()], line, parts)
        else:
            node = self.mapping(depth, line)
        node.size += sum(part.size for part in node.parts.values())
        node.depth = max((part.depth + 1 for part in node.parts.values()), default=0)
        if node.depth > MOST_DEPTH:
            raise self.refusal(line, *too_deep)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def children(self, depth: int, line: int) -> Iterator[Node]:
        size = 0
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            child = self.node(event, depth + 1)
            size += child.size
            if size > MOST_VALUES:
                cause = f"with its aliases expanded, the file holds more than {MOST_VALUES:,} values"
                raise self.refusal(line, cause, "Split it.")
            yield child

    def mapping(self, depth: int, line: int) -> Node:
        own: dict[Any, Node] = {}
        children = self.children(depth, line)
        for key, part in zip(children, children, strict=True):
            if isinstance(key.value, list | dict):
                raise self.refusal(key.line, "a key must be plain text", "Put text that starts with `{` in quotes.")
            if key.value in own:
                cause = f"the key `{key.value}` is repeated (first on line {own[key.value].line})"
                raise self.refusal(key.line, cause, "Keep one.")
            own[key.value] = Node(part.value, key.line, part.parts, key.size + part.size, part.depth)
        if merged := own.pop(_MERGE, None):
            for base in merged.parts.values() if isinstance(merged.value, list) else [merged]:
                if not isinstance(base.value, dict):
                    raise self.refusal(merged.line, "`<<` merges mappings only", "Point it at a mapping.")
                own = base.parts | own
        return Node({name: part.value for name, part in own.items()}, line, own)
