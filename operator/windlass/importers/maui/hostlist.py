"""HOSTLIST: regular expressions, which often look like ranges, and the nodes that they match."""

import re
from collections.abc import Iterable
from itertools import islice, product

# Python's own engine can take for ever on a pattern such as "(a+)+b". RE2 takes linear time.
import re2  # type: ignore[import-untyped]

from windlass.importers.draft import Draft
from windlass.importers.pools import MOST_NODES, Layout
from windlass.importers.source import Setting
from windlass.policy.refusal import counted, listed

MOST_HOST_LISTS = 200
_LARGEST_PROGRAM = 2_000
_PLAIN = re.compile(r"[\w.-]+", re.ASCII)
_PIECE = re.compile(r"\[([\w,-]+)\]|\(([\w|.-]+)\)|(?:\\(?=[.-]))?([\w.-])", re.ASCII)
_CHARACTERS = "0123456789abcdefghijklmnopqrstuvwxyz"
_FALSE_RANGE = re.compile(r"\[[^][]{0,40}(?:[0-9]{2}-[0-9]|[0-9]-[0-9]{2})")


def _patterns(text: str) -> list[str]:
    """Commas and white space separate patterns, except inside brackets and braces."""
    return re.findall(r"(?:\[[^][]*\]|\{[^{}]*\}|[^,\s])+", text, re.ASCII)


def _compile(setting: Setting, pattern: str) -> "re2._Regexp":
    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    options.never_nl = options.never_capture = True  # See `_matching`.
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise setting.error(f"a host list holds regular expressions, and this is not one: {cause[:100]}") from None


def _matching(setting: Setting, patterns: list[str], nodes: Iterable[str]) -> set[str]:
    """Searches all the names at once, joined by newlines. A call to RE2 for each name would be far slower."""
    lines = _compile(setting, f"(?m)^.*(?:{'|'.join(f'(?:{pattern})' for pattern in patterns)}).*$")
    return {line.decode() for line in lines.findall("\n".join(nodes).encode())}


def _spelled_out(setting: Setting, pattern: str) -> list[str]:
    """Lists the names that a pattern matches in full. A pattern with a repetition has too many, and gives none."""
    if _PLAIN.fullmatch(pattern):
        return [pattern.lower()] if len(pattern) <= 253 else []
    names: list[str] = []
    for branch in [pattern] if "(" in pattern else pattern.split("|"):
        branch = branch.removeprefix("^").removesuffix("$")
        if _PIECE.sub("", branch) or len(branch) > 253:
            return []
        choices = [
            _compile(setting, f"[{among}]").findall(_CHARACTERS) if among else (either or single).lower().split("|")
            for among, either, single in _PIECE.findall(branch)
        ]
        names += islice(map("".join, product(*choices)), MOST_NODES + 1 - len(names))
    return names


def fill_pool(layout: Layout, setting: Setting, purpose: str, name: str) -> Draft:
    """The pool for a purpose and a name, with the nodes of this host list added."""
    patterns = [".+" if pattern == "ALL" else pattern for pattern in _patterns(setting.value)]
    if not patterns:
        raise setting.error("expected host names or regular expressions")
    expressions = [pattern for pattern in patterns if not _PLAIN.fullmatch(pattern)]
    if sum(_compile(setting, pattern).programsize for pattern in expressions) > _LARGEST_PROGRAM:
        raise setting.error("the regular expressions are too large: name the hosts, or use fewer repetitions")
    pool = layout.pool(setting, purpose, name)
    setting.translated(pool.field("nodeNames"))
    if _FALSE_RANGE.search(setting.value):
        setting.warn("This looks like a range, but Maui read a regular expression: brackets match one character.")
    if layout.machines:
        spelled = {layout.node_name(pattern) for pattern in patterns}
        matched = spelled | _matching(setting, patterns, layout.machines)
        nodes = [node for node in layout.machines if node in matched]
        if expressions or set(nodes) != spelled:
            found = f"{counted(len(nodes), 'node')}: {listed(nodes, 100)}" if nodes else "no node in the files"
            setting.warn(f"As a regular expression, which may match part of a name, {setting.value} matches {found}.")
    elif patterns == [".+"]:
        pool.set("nodeSelector", {})
        return pool
    else:
        nodes = []
        for pattern in patterns:
            nodes += filter(None, _spelled_out(setting, pattern))
            setting.check_limit("the host list", len(nodes), MOST_NODES, "nodes")
        if expressions:
            found = f"it matches {listed(nodes, 100)} and any name that holds one of those" if nodes else "it is open"
            reason = f"Without --nodes the hosts of {setting.value} are not known for certain: {found}"
            layout.select_by_label(setting, pool, reason)
    return layout.pool(setting, purpose, name, nodes)
