"""A manifest under construction. Writing a field and reporting it are one step, so the two cannot disagree."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from windlass.api.base import Json, Resource
from windlass.api.manifests import ManifestError, parse, without_nulls
from windlass.importers.source import MOST_ENTRIES, Setting


@lru_cache(maxsize=4096)
def _problem(kind: type[Resource], spec: str) -> str | None:
    """Why the model refuses a spec, if it does. Cached, since a default gives many objects the same value."""
    try:
        parse(kind, {"spec": json.loads(spec)})
    except ManifestError as error:
        return str(error)
    return None


class Draft:
    """An object's spec, or with `entry` the part of it under one name in a map."""

    def __init__(self, kind: type[Resource], name: str, spec: Json | None = None, prefix: tuple[str, ...] = ()) -> None:
        self.kind = kind
        self.name = name
        self.spec: Json = {} if spec is None else spec
        self._prefix = prefix
        self._entries: dict[str, set[str]] = {}  # Of the lists that `extend` adds to.

    @property
    def title(self) -> str:
        return f"{self.kind.__name__}/{self.name}"

    def entry(self, table: str, key: str) -> "Draft":
        return Draft(self.kind, self.name, self.spec, (table, key))

    def field(self, path: str) -> str:
        entry = f'{self._prefix[0]}["{self._prefix[1]}"].' if self._prefix else ""
        return f"{self.title} spec.{entry}{path}"

    def get(self, path: str) -> Any:
        value: Any = self.spec
        for key in (*self._prefix, *path.split(".")):
            value = value.get(key) if value else None
        return value

    def set(self, path: str, value: object) -> None:
        *parents, last = (*self._prefix, *path.split("."))
        holder = self.spec
        for key in parents:
            holder = holder.setdefault(key, {})
        holder[last] = value

    def put(self, setting: Setting, path: str, value: object) -> bool:
        """Sets a field for a setting. A value that the model refuses makes the setting unsupported."""
        probe = Draft(self.kind, self.name)
        if self._prefix:
            # Validation is the same under any valid name, so a placeholder lets all users share one cached answer.
            table, key = self._prefix
            probe = probe.entry(table, "NAME" if 0 < len(key) <= 253 and key.isprintable() else key)
        probe.set(path, value)
        if problem := _problem(self.kind, json.dumps(probe.spec)):
            setting.unsupported(f"left out, so it no longer holds: {self.title} {problem}")
            return False
        self.set(path, value)
        setting.translated(self.field(path))
        return True

    def leave_unset(self, setting: Setting, path: str, reason: str, *, overrides: bool) -> None:
        """Reports a value that equals leaving the field unset. It counts as translated if it overrides another."""
        if overrides:
            setting.translated(f"{self.field(path)} (unset, in place of the inherited value)")
        else:
            setting.not_needed(reason)

    def tighten(self, setting: Setting, path: str, value: int, tightest: Callable[[int, int], int] = min) -> bool:
        """Sets a limit that several settings may give. The old system enforced them all, so the tightest is kept."""
        earlier = self.get(path)
        return self.put(setting, path, value if earlier is None else tightest(earlier, value))

    def extend(self, setting: Setting, path: str, value: str) -> None:
        if len(value) > 253:
            raise setting.error("a name has at most 253 characters")
        if path not in self._entries:
            self._entries[path] = set()
            self.set(path, [])
        if value not in (entries := self._entries[path]):
            setting.check_limit("the list", len(entries) + 1, MOST_ENTRIES, "entries")
            entries.add(value)
            self.get(path).append(value)
        setting.translated(self.field(path))

    def build(self) -> Resource:
        try:
            return parse(self.kind, {"metadata": {"name": self.name}, "spec": without_nulls(self.spec)})
        except ManifestError as error:
            raise ManifestError(f"the settings give an invalid {self.title}: {error}") from None
