"""The values of a shell script's words, as far as the script's own text decides them."""

import re
from dataclasses import dataclass, field

from windlass.importers.source import MOST_ENTRIES
from windlass.importers.torque.shell import Piece, Word

# Marks text that only a running shell could fill in. No argument of a command can hold this character.
UNKNOWN = "\0"
_FINDS_QMGR = re.compile(r"(?:\$\(|`) *(?:which|command -v|type -[pP]) +qmgr *[)`]")
_BRACES = re.compile(r"([^{}]*)\{(?:([0-9]{1,9})\.\.([0-9]{1,9})|([^{},]*+,[^{}]*+))\}([^{}]*)")
_SEQ = re.compile(r"(?:\$\(|`) *seq +(?:([0-9]{1,9}) +)?([0-9]{1,9}) *[)`]")


def _numbers(first: str, last: str, width: int = 0) -> list[str]:
    if not 0 <= int(last) - int(first) < MOST_ENTRIES:
        return [UNKNOWN]
    return [f"{number:0{width}}" for number in range(int(first), int(last) + 1)]


def _generated(piece: Piece) -> list[str] | None:
    """The words of n{01..16}, {a,b} and $(seq 1 16)."""
    if piece.kind == "computed" and (match := _SEQ.fullmatch(piece.text)):
        return _numbers(match[1] or "1", match[2])
    if piece.kind == "text" and not re.search(r"[*?\[]", piece.text) and (match := _BRACES.fullmatch(piece.text)):
        head, first, last, choices, tail = match.groups()
        is_padded = not choices and any(len(end) > 1 and end.startswith("0") for end in (first, last))
        middles = choices.split(",") if choices else _numbers(first, last, max(len(first), len(last)) * is_padded)
        return [head + middle + tail for middle in middles] if len(middles) * len(head + tail) < 2**20 else [UNKNOWN]
    return None


@dataclass
class Variables:
    values: dict[str, str] = field(default_factory=dict)  # What the script has not set comes from its environment.
    arguments: list[str] | None = None  # Of the function that is running.

    def forget_named_in(self, text: str) -> None:
        for name in re.findall(r"\w+", text):
            self.values.pop(name, None)

    def _lookup(self, name: str) -> str | None:
        if self.arguments is None or not re.fullmatch(r"[1-9][0-9]?|[@*]", name):
            return self.values.get(name)
        if name in ("@", "*"):
            return " ".join(self.arguments)
        # What a shell fills in may be any number of arguments, so those after it have no known place.
        before, own = self.arguments[: int(name) - 1], self.arguments[int(name) - 1 : int(name)]
        return None if any(UNKNOWN in argument for argument in before) else "".join(own)

    def _value(self, piece: Piece) -> str:
        if piece.kind == "text":
            return piece.text
        if piece.kind == "variable":
            return f"{UNKNOWN}${piece.text}" if (value := self._lookup(piece.text)) is None else value
        if re.match(r"\$\(\(.*(?:=|\+\+|--)|\$\{\w+:?=", piece.text):
            self.forget_named_in(piece.text)
        return "qmgr" if _FINDS_QMGR.fullmatch(piece.text) else UNKNOWN + " ".join(piece.text.split())

    def size(self, word: Word) -> int:
        """An upper bound for `text`, without building it."""
        return sum(len(piece.text) + len(self._lookup(piece.text) or "") for piece in word.pieces)

    def text(self, word: Word) -> str:
        """As in an assignment or a here-document, where nothing is split."""
        return "".join(map(self._value, word.pieces))

    def fields(self, word: Word) -> list[str]:
        """As among a command's arguments, where white space splits a variable that is not quoted."""
        pieces = [piece for piece in word.pieces if piece.text]
        if self.arguments is not None and pieces == [Piece("variable", "@", True)]:
            return self.arguments
        if len(word.pieces) == 1 and not word.pieces[0].quoted and (generated := _generated(word.pieces[0])):
            return generated
        fields: list[list[str]] = [[]]
        for piece in word.pieces:
            value = self._value(piece)
            if piece.quoted or UNKNOWN in value:
                fields[-1].append(value)
            elif piece.kind == "text":
                fields[-1].append(UNKNOWN * bool(re.search(r"\{[^{]*(?:,|\.\.)", value)) + value)
            elif "IFS" in self.values:
                fields[-1].append(UNKNOWN + value)
            else:
                first, *others = re.split(r"[ \t\n]+", value)
                fields[-1] += filter(None, [first])
                fields += [[other] if other else [] for other in others]
        return ["".join(parts) for parts in fields if parts]
