"""An input file and its settings. Each setting records what became of it, so that the report cannot miss one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from windlass.api.manifests import ManifestError
from windlass.policy.characters import misleading_characters, name_characters, reveal

LARGEST_FILE = 4 * 2**20
LONGEST_LINE = 65_536
MOST_LINES = MOST_SETTINGS = 100_000
MOST_ENTRIES = 10_000  # In one list.
# Ranges, defaults and patterns multiply, so the size of a file does not bound the work that it makes. These do.
MOST_EFFECTS = 500_000
MOST_COMPARISONS = 3_000_000

_SECRET = re.compile(r"""(KEY|SECRET|PASSWORD|PASSWD|TOKEN)\s*=\s*(?:"[^"]*"|'[^']*'|(?a:\S+))""", re.IGNORECASE)
_KINDS = {
    "--yarn": ("XML", re.compile("<")),
    "--qmgr": ("a qmgr command", re.compile(r"(?:create|set|c|s)\s+(?:queue|server|node|q|s|n)\s")),
    "--nodes": ("a node", re.compile(r"\S+\s+np=[0-9]")),
    "--maui": (
        "a Maui parameter",
        re.compile(r"[A-Z]+CFG\[|(?:SERVER[A-Z]+|ADMIN[1-4]|LOG[A-Z]{4,}|[A-Z]+(?:WEIGHT|POLICY|INTERVAL))\s(?!.*np=)"),
    ),
}


class Verdict(IntEnum):
    """Where a setting has several outcomes, the highest counts."""

    NOT_NEEDED = 0
    TRANSLATED = 1
    UNSUPPORTED = 2

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def clipped(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[:most]}..."


def without_secrets(text: str) -> str:
    return _SECRET.sub(r"\1=...", text)


@dataclass(eq=False)
class Setting:
    """One value on one line. Each entry of a list is a setting of its own."""

    source: "Source"
    line: int
    text: str
    value: str
    outcomes: dict[str, Verdict] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)

    @property
    def file(self) -> str:
        return self.source.name

    def check_limit(self, subject: str, count: int, most: int, unit: str) -> None:
        if count > most:
            raise self.error(f"{subject} is over the limit of {most:,} {unit}")

    def count_effects(self, count: int = 1) -> None:
        self.source.effects += count
        if self.source.effects > MOST_EFFECTS:
            raise self.error(
                f"counted for each queue, pool and node that they apply to, the file's settings are over the limit of "
                f"{MOST_EFFECTS:,} effects"
            )

    def count_comparisons(self, count: int) -> None:
        self.source.comparisons += count
        subject = "matching the file's lists with each other and with the nodes"
        self.check_limit(subject, self.source.comparisons, MOST_COMPARISONS, "comparisons")

    def _settle(self, text: str, verdict: Verdict) -> None:
        self.count_effects()
        self.outcomes[text] = verdict

    def translated(self, destination: str) -> None:
        self._settle(destination, Verdict.TRANSLATED)

    def not_needed(self, reason: str) -> None:
        self._settle(reason, Verdict.NOT_NEEDED)

    def unsupported(self, effect: str) -> None:
        self._settle(effect, Verdict.UNSUPPORTED)

    def replaced_by(self, line: int) -> None:
        self.not_needed(f"line {line} replaces or removes it")

    def warn(self, text: str) -> None:
        self.count_effects()
        self.warnings[text] = None

    def error(self, cause: str) -> ManifestError:
        return self.source.error(self.line, f"{clipped(self.text, 120)}: {cause}")


def unreported(attributes: Mapping[str, list[Setting]]) -> Iterator[tuple[str, Setting]]:
    """The settings that no translation has given an outcome, each with its attribute's name."""
    return ((name, setting) for name, settings in attributes.items() for setting in settings if not setting.outcomes)


def matching(table: Mapping[str, str], name: str) -> list[str]:
    """The texts in a table whose keys are patterns for a whole name."""
    return [text for pattern, text in table.items() if re.fullmatch(pattern, name)]


class Source:
    def __init__(self, name: str, data: bytes) -> None:
        if len(data) > LARGEST_FILE:
            raise ManifestError(f"{name} is over the limit of {LARGEST_FILE // 2**20} MiB")
        self.name = name
        self.data = data
        self.settings: list[Setting] = []
        self.effects = self.comparisons = 0
        # By line: its misleading characters, and those of them that a setting has kept.
        self._misleading: dict[int, list[str]] = {}
        self._kept: dict[int, set[str]] = {}

    def error(self, line: int, cause: str) -> ManifestError:
        found = self._misleading.get(line)
        hint = f" (the line has {name_characters(found)})" if found else ""
        return ManifestError(f"{self.name}:{line}: {cause}{hint}")

    def check_limit(self, line: int, subject: str, count: int, most: int, unit: str) -> None:
        if count > most:
            raise self.error(line, f"{subject} is over the limit of {most:,} {unit}")

    def add(self, line: int, text: str, value: str = "", *, is_prose: bool = False) -> Setting:
        """Prose, such as a queue's comment, may hold any character."""
        self.check_limit(line, "the file", len(self.settings) + 1, MOST_SETTINGS, "settings")
        self.settings.append(setting := Setting(self, line, clipped(text, 200), value))
        if found := misleading_characters(text):
            self._kept.setdefault(line, set()).update(found)
        if found and not is_prose:
            word = next(word for word in re.split(r'[ \t\n,="]', text) if found[0] in word)
            setting.warn(
                f'"{clipped(reveal(word), 120)}" has {name_characters(found)}. As in the old system, that is part of '
                "the word and separates nothing. If it is a mistake, retype it and import again."
            )
        return setting

    def note_characters(self, line: int, text: str) -> None:
        """Takes a line as it was written, before a reader splits or trims it."""
        if found := misleading_characters(text):
            self._misleading[line] = list(dict.fromkeys([*self._misleading.get(line, ()), *found]))

    def warn_of_unusual_spaces(self) -> None:
        """Warns of Unicode spaces that a reader treated as plain ones, between a command's words or around a value."""
        for line, setting in {setting.line: setting for setting in reversed(self.settings)}.items():
            if spaces := [
                c for c in self._misleading.get(line, ()) if c.isspace() and c not in self._kept.get(line, ())
            ]:
                setting.warn(
                    f"The line has {name_characters(spaces)}, which the import reads as a plain space. "
                    "The old system did not, so the setting may not have held there."
                )

    @cached_property
    def text(self) -> str:
        # Old files have comments in old encodings. A bad byte matters only outside them: see `check_text`.
        return re.sub(r"\r\n?", "\n", self.data.decode("utf-8-sig", errors="replace"))

    def lines(self, part: str | None = None, start: int = 1) -> Iterator[tuple[int, str]]:
        """Each line that is not blank or a comment, joined with those that continue it, and its number.

        They are the whole file's, or those of a part of it that begins on line `start`.
        """
        physical = (self.text if part is None else part).split("\n")
        self.check_limit(MOST_LINES + 1, "the file", len(physical), MOST_LINES, "lines")
        first, text = 0, ""
        for number, line in enumerate([*physical, ""], start):
            self.note_characters(first or number, line.partition("#")[0])
            line = line.strip()
            if not text and line.startswith("#"):
                continue
            first, text = first or number, text + line
            self.check_limit(first, "the line", len(text), LONGEST_LINE, "characters")
            if text.endswith("\\"):
                text = text[:-1]
                continue
            if text:
                yield first, text.strip()
            first, text = 0, ""

    def check_text(self, line: int, text: str) -> None:
        if "\ufffd" in text or "\0" in text:
            raise self.error(line, "this is not UTF-8 text: convert the file, for example with iconv")
        if re.search(r"[\x01-\x08\x0b-\x1f\x7f]", text):
            raise self.error(line, "the line holds control characters, such as a terminal's colour codes")

    def check_kind(self, line: int, text: str, option: str) -> None:
        """Refuses a line that belongs in another kind of file. The grammars are loose enough to accept each other."""
        for other, (noun, pattern) in _KINDS.items():
            if other != option and pattern.match(text):
                raise self.error(line, f'"{clipped(text)}" is {noun}: give this file to {other}, not {option}')
