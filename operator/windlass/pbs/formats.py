"""Attributes in the three forms that programs parse: Torque's full text, Torque's XML and PBS Pro's JSON."""

import json
import re
import time
from collections.abc import Iterable, Iterator

from windlass import __version__
from windlass.kube.client import Json
from windlass.pbs.attributes import Attributes, Moment
from windlass.terminal import printable

_WIDTH = 78
_TAB = 8
_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;", "\n": "&#10;"})


def as_text(heading: str, attributes: Attributes, *, wrap: bool) -> Iterator[str]:
    yield heading
    for name, value in attributes.items():
        line = f"    {name} = {printable(str(value))}"
        if not wrap or len(line) <= _WIDTH:
            yield line
            continue
        yield line[:_WIDTH]
        step = _WIDTH - _TAB
        yield from (f"\t{line[start : start + step]}" for start in range(_WIDTH, len(line), step))
    yield ""


def as_xml(tag: str, items: Iterable[Attributes]) -> str:
    return f"<Data>{''.join(f'<{tag}>{_elements(_nested(item))}</{tag}>' for item in items)}</Data>"


def _elements(fields: Json) -> str:
    def content(value: object) -> str:
        if isinstance(value, dict):
            return _elements(value)
        text = str(value.seconds if isinstance(value, Moment) else value)
        return _NOT_XML.sub(lambda match: printable(match[0]), text).translate(_ENTITIES)

    # Character references keep the document right in any locale.
    text = "".join(f"<{name}>{content(value)}</{name}>" for name, value in fields.items())
    return text.encode("ascii", "xmlcharrefreplace").decode()


def as_json(server: str, key: str, items: Iterable[tuple[str, Attributes]]) -> str:
    def plain(attributes: Attributes) -> Attributes:
        return {name: str(value) if isinstance(value, Moment | bool) else value for name, value in attributes.items()}

    found = {name: _nested(plain(attributes)) for name, attributes in items}
    heading = {"timestamp": int(time.time()), "pbs_version": f"Windlass {__version__}", "pbs_server": server}
    return json.dumps({**heading, key: found}, indent=4)


def _nested(attributes: Attributes) -> Json:
    fields: Json = {}
    for name, value in attributes.items():
        group, dot, member = name.partition(".")
        if dot:
            fields.setdefault(group, {})[member] = value
        else:
            fields[name] = value
    return fields
