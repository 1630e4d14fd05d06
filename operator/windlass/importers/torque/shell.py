"""Parses a POSIX or bash script into commands and blocks. Nothing is run. shlex alone knows no here-documents."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from windlass.api.manifests import ManifestError
from windlass.importers.source import Source, clipped

DEEPEST_BLOCK = 32

_BLANKS = r"(?:[ \t]|\\\n)*+(?:#.*)?"
_ENDS_WORD = r"(?![^ \t\n;&|<>()])"
_CLOSER = rf"(?:then|elif|else|fi|do|done|esac|\}}){_ENDS_WORD}|;;&?|;&|\)|\Z"
_REDIRECTION = r"[0-9]*(?:<<<|<<-?|[<>]&|&?>>|&>|>\||<>|[<>](?!\())"
_ARITHMETIC = r"\(\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)\)"
_OTHER_EXPANSION = rf"\${_ARITHMETIC}|\$\{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}}|\$[#?$!-]|`(?:[^`\\]|\\[\s\S])*+`"


class Piece(NamedTuple):
    kind: Literal["text", "variable", "computed"]  # Computed: only a running shell knows its value.
    text: str  # For a variable, its name.
    quoted: bool


@dataclass
class Word:
    line: int
    pieces: list[Piece] = field(default_factory=list)


@dataclass(eq=False)
class Command:
    line: int
    text: str = ""
    words: list[Word] = field(default_factory=list)
    input: Word | None = None  # A here-document or a here-string.
    redirects_output: bool = False


class Step(NamedTuple):
    """One pipeline, and the "&&" or "||" before it."""

    operator: str
    negated: bool
    stages: list["Node"]


class Group(NamedTuple):
    body: list[Step]
    is_subshell: bool


class Choice(NamedTuple):
    """if, case, while or until. Only the first condition is certain to run."""

    keyword: str
    condition: list[Step]
    branches: list[list[Step]]


class Loop(NamedTuple):
    variable: str
    words: list[Word]
    body: list[Step]


class Function(NamedTuple):
    name: str
    body: "Node"


class Verbatim(NamedTuple):
    line: int
    text: str


Node = Command | Group | Choice | Loop | Function | Verbatim


class Parser:
    def __init__(self, source: Source, text: str, first_line: int = 1, verbatim: str = "(?!)", depth: int = 0) -> None:
        """What matches `verbatim`, outside any block, is not shell and is passed on as it stands."""
        self.commands: list[Command] = []
        self.keywords: dict[int, str] = {}  # The first on each line.
        self._source, self._text, self._first_line, self._verbatim = source, text, first_line, verbatim
        self._at, self._depth = 0, depth
        self._line_ends = [match.start() for match in re.finditer("\n", text)]
        self._documents: list[tuple[Word, Word, bool]] = []  # Due after this line: body, delimiter, and if indented.

    def parse(self) -> list[Step]:
        steps = self._steps()
        if self._at < len(self._text):
            raise self._unexpected("a command")
        return steps

    @property
    def _line(self) -> int:
        return self._first_line + bisect_left(self._line_ends, self._at)

    def _peek(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern).match(self._text, self._at)

    def _take(self, pattern: str) -> re.Match[str] | None:
        if match := self._peek(pattern):
            self._at = match.end()
        return match

    def _token(self, pattern: str) -> str:
        self._take(_BLANKS)
        return match[0] if (match := self._take(pattern)) else ""

    def _keyword(self, pattern: str) -> str:
        if word := self._token(f"(?:{pattern}){_ENDS_WORD}"):
            self.keywords.setdefault(self._line, word)
        return word

    def _unexpected(self, wanted: str, line: int | None = None) -> ManifestError:
        rest = self._text[self._at :].partition("\n")[0]
        found = f'"{clipped(rest)}" on line {self._line}' if rest else "no more"
        return self._source.error(line or self._line, f"the shell script needs {wanted}, but has {found}")

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > DEEPEST_BLOCK:
            raise self._source.error(self._line, f"the script nests deeper than the limit of {DEEPEST_BLOCK}")
        yield
        self._depth -= 1

    def _skip_lines(self) -> None:
        while self._token("\n"):
            documents, self._documents = self._documents, []
            for document in documents:
                self._read_document(*document)

    def _read_document(self, body: Word, delimiter: Word, is_indented: bool) -> None:
        end = "".join(piece.text for piece in delimiter.pieces)
        body.line = self._line
        indent = r"\t*" if is_indented else ""
        if not (match := self._take(rf"((?:.*\n)*?){indent}{re.escape(end)}(?:\n|\Z)")):
            raise self._source.error(delimiter.line, f'the here-document needs a line that is just "{clipped(end)}"')
        if any(piece.quoted for piece in delimiter.pieces):
            body.pieces = [Piece("text", match[1], True)]
            return
        # A joined line leaves blank ones behind, so that later lines keep their numbers.
        text = re.sub(r"(?m)^(?:.*\\\n)+.*", lambda m: m[0].replace("\\\n", "") + "\n" * m[0].count("\n"), match[1])
        body.pieces = Parser(self._source, text, body.line, depth=self._depth)._quoted_pieces("")

    def _expansion(self, quoted: bool) -> Piece | None:
        start, line = self._at, self._line
        if match := self._take(r"\$([A-Za-z_][A-Za-z0-9_]*|[0-9@*])|\$\{([A-Za-z0-9_]+|[@*])\}"):
            return Piece("variable", match[1] or match[2], quoted)
        if self._take(_OTHER_EXPANSION):
            return Piece("computed", self._text[start : self._at], quoted)
        if self._take(r"\$\(" if quoted else r"[$<>]\("):
            known = len(self.commands)
            self._block(r"\)", line)
            del self.commands[known:]  # They are reported as part of the command round them.
            return Piece("computed", self._text[start : self._at], quoted)
        if self._peek(r"`|\$\{"):
            raise self._source.error(line, "a backquote or a ${ is not closed")
        return None

    def _quoted_pieces(self, quote: str) -> list[Piece]:
        """Up to a closing double quote, or without one to the end of a here-document."""
        line, pieces = self._line, [Piece("text", "", True)]
        while not self._take(quote or r"\Z"):
            if escaped := self._take(rf"\\([$`\\{quote}])|\\\n"):
                pieces.append(Piece("text", escaped[1] or "", True))
            elif piece := self._expansion(quoted=True):
                pieces.append(piece)
            elif text := self._take(r'[^$`\\"]+|[\s\S]'):
                pieces.append(Piece("text", text[0], True))
            else:
                raise self._source.error(line, "a quote is not closed")
        return pieces

    def _word(self) -> Word | None:
        self._take(_BLANKS)
        word = Word(self._line)
        while True:
            start = self._at
            if match := self._take(r"'([^']*)'|\$'([^'\\]*)'|\\(.)"):
                word.pieces.append(Piece("text", match[1] or match[2] or match[3] or "", True))
            elif self._take(r"\$'(?:[^'\\]|\\.)*+'"):
                word.pieces.append(Piece("computed", self._text[start : self._at], True))
            elif self._peek("'"):
                raise self._source.error(self._line, "a quote is not closed")
            elif self._take(r'\$?"'):
                word.pieces += self._quoted_pieces('"')
            elif piece := self._expansion(quoted=False):
                word.pieces.append(piece)
            elif word.pieces and self._take(r"(?<==)\("):
                self._skip_array()
                word.pieces.append(Piece("computed", self._text[start : self._at], False))
            elif match := self._take(r"""[^ \t\n;&|<>()'"`$\\]+|\$"""):
                word.pieces.append(Piece("text", match[0], False))
            elif not self._take(r"\\\n?"):
                return word if word.pieces else None

    def _skip_array(self) -> None:
        with self._nested():
            while not self._token(r"\)"):
                if not (self._word() or self._token("\n")):
                    raise self._unexpected('")"')

    def _redirection(self, command: Command) -> bool:
        if not (written := self._token(_REDIRECTION)):
            return False
        if not (target := self._word()):
            raise self._unexpected(f'a word after "{written}"')
        operator = written.lstrip("0123456789")
        if operator in ("<<", "<<-"):
            command.input = Word(target.line)
            self._documents.append((command.input, target, operator == "<<-"))
        elif operator.startswith("<"):
            command.input = target if operator == "<<<" else None
        elif not written.startswith("2"):
            command.redirects_output = True
        return True

    def _command(self) -> Command:
        command, start = Command(self._line), self._at
        if test := self._take(rf"\[\[\s[\s\S]{{0,4096}}?\s\]\]|{_ARITHMETIC}"):
            command.words.append(Word(command.line, [Piece("text", test[0][:2], True)]))
        end = self._at
        while True:
            if not self._redirection(command):
                if not (word := self._word()):
                    break
                command.words.append(word)
            end = self._at
        if end == start:
            raise self._unexpected("a command")
        command.text = re.sub(r"(?:[ \t]|\\?\n)+", " ", self._text[start:end])
        self.commands.append(command)
        return command

    def _block(self, closer: str, line: int) -> list[Step]:
        with self._nested():
            steps = self._steps()
        if not (self._token(closer) if closer == r"\)" else self._keyword(closer)):
            raise self._unexpected('"{}"'.format(closer.lstrip("\\")), line)
        return steps

    def _if(self, line: int) -> Choice:
        choice = Choice("if", self._block("then", line), [])
        while True:
            with self._nested():
                choice.branches.append(self._steps())
            if self._keyword("fi"):
                return choice
            if not self._keyword("elif|else|then"):
                raise self._unexpected('"fi"', line)

    def _case(self, line: int) -> Choice:
        choice = Choice("case", [], [])
        self._word()
        self._skip_lines()
        if not self._keyword("in"):
            raise self._unexpected('"in"', line)
        while True:
            self._skip_lines()
            if self._keyword("esac"):
                return choice
            while not self._token(r"\)"):
                if not (self._token(r"[(|]") or self._word()):
                    raise self._unexpected('"esac"', line)
            with self._nested():
                choice.branches.append(self._steps())
            self._token(r";;&?|;&")

    def _for(self, keyword: str, line: int) -> Loop:
        variable = self._token(rf"\w+|{_ARITHMETIC}")
        self._skip_lines()
        words = list(iter(self._word, None)) if self._keyword("in") else None
        if words is None or keyword == "select":
            words = [Word(line, [Piece("computed", variable, False)])]
        self._token(";")
        self._skip_lines()
        if not self._keyword("do"):
            raise self._unexpected('"do"', line)
        return Loop(variable, words, self._block("done", line))

    def _compound(self, line: int) -> Node | None:
        if not self._peek(_ARITHMETIC) and self._take(r"\("):
            return Group(self._block(r"\)", line), is_subshell=True)
        if named := self._take(r"function[ \t]+([\w:.-]+)(?:[ \t]*\([ \t]*\))?|([\w:.-]+)[ \t]*\([ \t]*\)"):
            self.keywords.setdefault(line, named[0])
            self._skip_lines()
            with self._nested():
                return Function(named[1] or named[2], self._node())
        match keyword := self._keyword(r"\{|if|case|while|until|for|select"):
            case "{":
                return Group(self._block(r"\}", line), is_subshell=False)
            case "if":
                return self._if(line)
            case "case":
                return self._case(line)
            case "while" | "until":
                return Choice(keyword, [], [self._block("do", line), self._block("done", line)])
            case "for" | "select":
                return self._for(keyword, line)
        return None

    def _node(self) -> Node:
        self._take(_BLANKS)
        line = self._line
        if not self._depth and (match := self._take(self._verbatim)):
            return Verbatim(line, match[0])
        if not (node := self._compound(line)):
            return self._command()
        while self._redirection(Command(line)):
            pass
        return node

    def _steps(self) -> list[Step]:
        steps: list[Step] = []
        operator = ""
        while True:
            self._skip_lines()
            if self._peek(_CLOSER):
                return steps
            step = Step(operator, bool(self._keyword("!")), [self._node()])
            while self._token(r"\|&?(?!\|)"):
                self._skip_lines()
                step.stages.append(self._node())
            steps.append(step)
            if not (operator := self._token(r"&&|\|\|")):
                self._token(r";(?![;&])|&")
