"""Object names for legacy names. Two legacy names never get the same one."""

import re
from collections.abc import Iterable

# Names end up in label keys and values, which hold 63 characters.
_LONGEST = 63
_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"


def is_object_name(name: str, longest: int = _LONGEST) -> bool:
    return len(name) <= longest and bool(re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", name))


class Names:
    """The names of one kind of object."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self.taken: set[str] = set()

    def fresh(self, wanted: str) -> str:
        stem = wanted if is_object_name(wanted) else re.sub(r"[^a-z0-9]+", "-", wanted.lower())[:56].strip("-")
        name = stem = stem or self._kind
        count = 1
        while name in self.taken:
            count += 1
            name = f"{stem[:56].rstrip('-.')}-{count}"
        self.taken.add(name)
        return name

    def assign(self, legacy: Iterable[str]) -> dict[str, str]:
        """Valid names go first and stay as they are. Sorting makes the result independent of the file's order."""
        return {name: self.fresh(name) for name in sorted(legacy, key=lambda name: (not is_object_name(name), name))}
