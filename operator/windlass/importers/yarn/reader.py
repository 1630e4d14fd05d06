"""Reads capacity-scheduler.xml into the tree of queues, each with its own properties."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from windlass.api.manifests import ManifestError
from windlass.api.queue import DEEPEST_NESTING
from windlass.importers import values
from windlass.importers.migration import MOST_QUEUES
from windlass.importers.source import LONGEST_LINE, Setting, Source, clipped

PREFIX = "yarn.scheduler.capacity."
_DEEPEST_ELEMENT = 16


@dataclass(eq=False)
class YarnQueue:
    path: str
    parent: "YarnQueue | None" = None
    children: list["YarnQueue"] = field(default_factory=list)
    settings: dict[str, Setting] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return self.path.rpartition(".")[2]

    def lineage(self) -> list["YarnQueue"]:
        """Itself first, and root last."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def inherited(self, key: str) -> Setting | None:
        return next((queue.settings[key] for queue in self.lineage() if key in queue.settings), None)

    def overrides(self, key: str) -> bool:
        """Whether the nearest value for the key differs from the one that it hides."""
        return len({*[queue.settings[key].value for queue in self.lineage() if key in queue.settings][:2]}) > 1


@dataclass
class Tree:
    root: YarnQueue
    queues: list[YarnQueue]  # All below root, each before its children.
    general: dict[str, Setting]  # Without the prefix, or under the whole name if it has none.


class _Properties:
    """Expat's handlers. Expat gives the line of each element, which a tree of elements does not keep."""

    def __init__(self, source: Source) -> None:
        self.found: dict[str, Setting] = {}
        self._source = source
        self._final: set[str] = set()
        self._open: list[str] = []
        self._parts: dict[str, list[str]] = {}
        self._line = 0
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.StartDoctypeDeclHandler = self._doctype
        self._parser.SkippedEntityHandler = self._entity

    def parse(self) -> None:
        try:
            self._parser.Parse(self._source.data, True)
        except expat.ExpatError as error:
            lines = map(str.strip, self._source.data[:LONGEST_LINE].decode("utf-8-sig", errors="replace").split("\n"))
            first = next((line for line in lines if line and not line.startswith("#")), "")
            self._source.check_kind(error.lineno, first, "--yarn")
            cause = f"not valid XML: {expat.ErrorString(error.code)}, at column {error.offset + 1}"
            raise self._source.error(error.lineno, cause) from None
        except ManifestError:
            raise
        except (LookupError, ValueError):  # Expat knows no encoding of several bytes but UTF-8 and UTF-16.
            raise self._source.error(1, "the XML declares an encoding that cannot be read: save it as UTF-8") from None

    def _doctype(self, name: str, system: str | None, public: str | None, has_declarations: int) -> None:
        if has_declarations:
            self._entity(name, False)

    def _entity(self, name: str, is_parameter: int) -> None:
        cause = "XML entities are not expanded: remove the DOCTYPE, and write the values out"
        raise self._source.error(self._parser.CurrentLineNumber, cause)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        line = self._parser.CurrentLineNumber
        if not self._open and tag != "configuration":
            raise self._source.error(line, f"expected <configuration>, but found <{clipped(tag)}>")
        if len(self._open) == _DEEPEST_ELEMENT:
            raise self._source.error(line, f"elements nest deeper than the limit of {_DEEPEST_ELEMENT}")
        if tag == "property":
            if "property" in self._open:
                raise self._source.error(line, "a <property> stands inside another")
            self._line, self._parts = line, {key: [value] for key, value in attributes.items()}
        elif self._open[-1:] == ["property"]:
            if tag in ("name", "value") and tag in self._parts:
                raise self._source.error(line, f"a <property> has a second <{tag}>")
            self._parts[tag] = []
            self._line = line if tag == "name" else self._line
        elif self._open[-1:] == ["configuration"] and tag != "configuration":
            setting = self._source.add(line, f"<{tag}> {attributes.get('href', '')}".strip())
            setting.unsupported("only the <property> elements of this file are read, so what it brings in is lost")
        self._open.append(tag)

    def _text(self, text: str) -> None:
        if self._open[-2:-1] == ["property"]:
            self._parts[self._open[-1]].append(text)

    def _end(self, tag: str) -> None:
        self._open.pop()
        if tag != "property":
            return
        name, value, final = ("".join(self._parts.get(key, ())) for key in ("name", "value", "final"))
        self._source.note_characters(self._line, name + value)
        if not (name := name.strip()):
            raise self._source.error(self._line, "a <property> has no <name>")
        self._source.check_limit(self._line, "the property", len(name) + len(value), LONGEST_LINE, "characters")
        # In an ACL every space has a meaning.
        value = value if ".acl_" in name else value.strip()
        setting = self._source.add(self._line, f'{name.removeprefix(PREFIX)} = "{value}"', value)
        if name in self._final:
            setting.not_needed(f"line {self.found[name].line} is final")
            return
        if earlier := self.found.get(name):
            earlier.replaced_by(setting.line)
        self.found[name] = setting
        self._final |= {name} if final.strip() == "true" else set()


def _grow(queue: YarnQueue, found: dict[str, Setting], queues: dict[str, YarnQueue]) -> None:
    queues[queue.path] = queue
    if not (setting := found.get(f"{PREFIX}{queue.path}.queues")):
        return
    for name in values.words(setting.value):
        if "." in name or "$" in name:
            raise setting.error(f'"{clipped(name)}" is not a queue name: it holds a dot or a variable')
        if len(queue.lineage()) > DEEPEST_NESTING:
            raise setting.error(f"queues nest deeper than the limit of {DEEPEST_NESTING}")
        setting.check_limit("the file", len(queues), MOST_QUEUES, "queues")
        queue.children.append(YarnQueue(f"{queue.path}.{name}", queue))
        _grow(queue.children[-1], found, queues)


def read_yarn(source: Source) -> Tree:
    properties = _Properties(source)
    properties.parse()
    queues: dict[str, YarnQueue] = {}
    _grow(YarnQueue("root"), properties.found, queues)
    root, *below = queues.values()
    if not below:
        raise source.error(1, f"{PREFIX}root.queues names no queue: --yarn takes capacity-scheduler.xml")
    general: dict[str, Setting] = {}
    for name, setting in properties.found.items():
        key = name.removeprefix(PREFIX)
        parts = key.split(".", DEEPEST_NESTING + 1) if key != name else []
        # A queue may be named like a key, so the longest path that leaves a key is the one that is meant.
        paths = (".".join(parts[:length]) for length in range(len(parts) - 1, 0, -1))
        if not setting.value and not re.search(r"\.acl_|node-label", name):
            setting.not_needed("Hadoop read an empty value as unset")
        elif path := next((path for path in paths if path in queues), None):
            queues[path].settings[key.removeprefix(f"{path}.")] = setting
        else:
            general[key] = setting
        if "${" in setting.value:
            setting.warn("Hadoop filled in ${...} from other files and the environment. The import does not.")
    return Tree(root, below, general)
