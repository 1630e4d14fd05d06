"""Follows a shell script to the commands that it gives qmgr, and reports every other line of it."""

import getopt
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile
from typing import NamedTuple

from windlass.importers.source import LARGEST_FILE, Setting, Source, without_secrets
from windlass.importers.torque import shell
from windlass.importers.torque.expansion import UNKNOWN, Variables
from windlass.importers.torque.shell import Choice, Command, Function, Group, Loop, Step, Verbatim, Word

_CONDITIONAL = "only running the script would show whether, or how often, this command runs"
_MOST_WORK = 4 * LARGEST_FILE  # In characters, with loops and functions written out.
_WORK_OF_A_STEP = 100
_MOST_ARGUMENTS = 20  # Of qmgr. A sound call has fewer, and getopt takes quadratic time.


def _abbreviated(*words: str) -> str:
    return "|".join(word[:length] for word in words for length in range(1, len(word) + 1))


_VERB = _abbreviated("create", "delete", "set", "unset", "list", "print", "active", "import")
_OBJECT = _abbreviated("servers", "queues", "nodes", "resources", "hooks", "sched", "pbshook")
# A line that is for qmgr itself, as in a dump or a pasted session.
_PLAIN_LINE = rf"(?:Qmgr:|Max open servers:|(?i:(?:{_VERB})\s+(?:{_OBJECT}))(?!\S))(?:.*\\\n)*.*"
_QUERY = re.compile(rf"\s*(?:{_abbreviated('list', 'print')})\s[^;\n]*", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+|\[[^]]*\])?=(.*)", re.DOTALL)

_WRAPPERS = ("sudo", "env", "command", "exec", "time", "nohup", "$")  # The last is a pasted prompt.
_DECLARATIONS = ("export", "readonly", "local", "declare", "typeset")
_SET_VARIABLES = ("read", "unset", "let", "((", "getopts", "mapfile", "readarray")
_SUCCEED = ("echo", "printf", "cd", "true", ":", "sleep")
_RUN_NOTHING = (*_SUCCEED, "[", "[[", "test", "which", "type", "hash", "command", "logger")


class Input(NamedTuple):
    """Lines for qmgr. They hold UNKNOWN where a shell would fill something in."""

    line: int
    text: str
    doubt: str = ""  # Why they cannot be imported.


def is_script(source: Source) -> bool:
    """Whether it calls qmgr. A dump only holds qmgr's own commands."""
    lines = (text.partition("#")[0] for _, text in source.lines() if not re.match(_PLAIN_LINE, text))
    return any("qmgr" in text.lower() for text in lines)


def is_query(text: str) -> bool:
    return bool(_QUERY.fullmatch(text))


def _unwrapped(words: list[str]) -> list[str]:
    """The command without wrappers such as sudo and env."""
    while len(words) > 1 and words[0].rpartition("/")[2] in _WRAPPERS and words[1] not in ("-v", "-V", "-l"):
        try:
            rest = getopt.getopt(words[1:], "EHbinpsSu:g:", ["preserve-env", "login", "user=", "group="])[1]
        except getopt.GetoptError:
            break
        words = list(dropwhile(_ASSIGNMENT.match, rest))
    return words


class _Leave(Exception):
    """Raised for an exit, return, break or continue that is certain to run."""


class _Script:
    def __init__(self, source: Source) -> None:
        self.inputs: list[Input] = []
        self.seen: set[Command] = set()
        self._source = source
        self._variables = Variables()
        self._functions: dict[str, tuple[shell.Node, bool]] = {}  # The body, and whether it is certainly defined.
        self._locals: list[dict[str, str | None]] = []  # For each running function, the values that it hides.
        self._reports: dict[Command, Setting] = {}
        self._certain = True
        self._may_have_left: set[str] = set()  # Each return, break or continue that may have run.
        self._work = self._depth = 0
        self._line = 1

    @property
    def _is_certain(self) -> bool:
        return self._certain and not self._may_have_left

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            cause = f"with loops and variables written out, the script is over the limit of {_MOST_WORK // 2**20} MiB"
            raise self._source.error(self._line, cause)

    def _text(self, word: Word) -> str:
        self._spend(self._variables.size(word))
        return self._variables.text(word)

    def _fields(self, word: Word) -> list[str]:
        self._spend(self._variables.size(word))
        fields = self._variables.fields(word)
        self._spend(sum(map(len, fields)) if len(fields) > 1 else 0)
        return fields

    def report(self, command: Command) -> Setting:
        """One entry, however often the command runs."""
        if command not in self._reports:
            self._reports[command] = self._source.add(command.line, without_secrets(command.text), is_prose=True)
        return self._reports[command]

    @contextmanager
    def _only_if(self, certain: bool) -> Iterator[None]:
        before, self._certain = self._certain, self._certain and certain
        try:
            yield
        finally:
            self._certain = before

    @contextmanager
    def until(self, *keywords: str) -> Iterator[None]:
        """Wraps a part of the script that these keywords jump out of, such as a loop for "break"."""
        earlier = self._may_have_left.intersection(keywords)
        try:
            yield
        except _Leave as leave:
            if leave.args[0] not in keywords:
                raise
        finally:
            self._may_have_left = self._may_have_left.difference(keywords) | earlier

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        outer = self._variables
        self._spend(len(outer.values))
        self._variables = Variables(dict(outer.values), outer.arguments)
        with self.until("exit", "return", "break", "continue"):
            yield
        self._variables = outer

    def run(self, steps: list[Step]) -> bool:
        """Returns whether the last step can be taken to succeed, as a setup command can and a test cannot."""
        succeeds = True
        for step in steps:
            certain = not step.operator or (step.operator == "&&" and succeeds)
            with self._only_if(certain):
                result = self._pipeline(step.stages) and not step.negated
            succeeds = (succeeds or result) if step.operator == "||" else (certain and result)
        return succeeds

    def _pipeline(self, stages: list[shell.Node]) -> bool:
        if len(stages) == 1:
            return self._node(stages[0])
        piped, succeeds = None, False
        for stage in stages:
            with self._subshell():
                succeeds = self._node(stage, piped)
            piped = self._output(stage) if isinstance(stage, Command) else None
        return succeeds

    def _output(self, command: Command) -> Input | None:
        """What a plain echo, or a cat of a here-document, writes."""
        name, *arguments = [field for word in command.words for field in self._fields(word)] or [""]
        if command.redirects_output:
            return None
        if name == "cat" and not arguments and command.input:
            return Input(command.input.line, self._text(command.input))
        if name == "echo" and not re.search(r"^-|\\", text := " ".join(arguments)):
            return Input(command.line, text)
        return None

    def _node(self, node: shell.Node, piped: Input | None = None) -> bool:
        self._spend(_WORK_OF_A_STEP)
        self._depth += 1
        try:
            if self._depth > 2 * shell.DEEPEST_BLOCK:
                raise self._source.error(self._line, "the script's functions call each other too deeply")
            return self._command(node, piped) if isinstance(node, Command) else self._block(node)
        finally:
            self._depth -= 1

    def _block(self, node: shell.Node) -> bool:
        match node:
            case Verbatim():
                self.inputs.append(Input(node.line, node.text))
            case Function():
                self._functions[node.name] = (node.body, self._is_certain)
            case Group(is_subshell=False):
                return self.run(node.body)
            case Group():
                with self._subshell():
                    self.run(node.body)
            case Choice():
                self.run(node.condition)
                with self._only_if(False), self.until(*("break", "continue") * (node.keyword in ("while", "until"))):
                    for branch in node.branches:
                        self.run(branch)
            case Loop():
                self._loop(node)
        return False

    def _loop(self, loop: Loop) -> None:
        items = [field for word in loop.words for field in self._fields(word)]
        with self.until("break"):
            for item in items:
                self._spend(_WORK_OF_A_STEP)
                # A pattern stands for the names of files.
                with self._only_if(not re.search(rf"[{UNKNOWN}*?\[]", item)), self.until("continue"):
                    self._variables.forget_named_in(loop.variable)
                    self._assign(loop.variable, item)
                    self.run(loop.body)

    def _assign(self, name: str, value: str | None, *, is_local: bool = False) -> None:
        values = self._variables.values
        if is_local and self._locals:
            self._locals[-1].setdefault(name, values.get(name))
        values[name] = value if value is not None and self._is_certain else f"{UNKNOWN}${name}"

    def _assignments(self, words: list[Word]) -> Iterator[tuple[str, str | None]]:
        """The name and value of each leading assignment. Assigning to an array's element makes the value unknown."""
        for word in words:
            if word.pieces[0].quoted or not _ASSIGNMENT.match(word.pieces[0].text):
                return
            match = _ASSIGNMENT.match(self._text(word))
            assert match
            earlier = self._variables.values.get(match[1], UNKNOWN) if match[2] == "+" else ""
            self._spend(len(earlier))
            yield match[1], earlier + match[3] if match[2] in (None, "+") else None

    def _command(self, command: Command, piped: Input | None) -> bool:
        self._line = command.line
        self.seen.add(command)
        assigned = list(self._assignments(command.words))
        words = [field for word in command.words[len(assigned) :] for field in self._fields(word)]
        if words and words[0] in self._functions:
            self.report(command).not_needed("it calls a function, whose commands are reported on their own lines")
            return self._call(words[0], words[1:], assigned)
        path, *arguments = _unwrapped(words) or [""]
        name = path.rpartition("/")[2]
        if name == "qmgr":
            return self._qmgr(command, arguments, piped)
        self._account_for(command, name, arguments)
        if name:
            self._builtin(command, name, arguments)
        else:
            for variable, value in self._assignments(command.words):
                self._assign(variable, value)
        return name in (*_SUCCEED, *_DECLARATIONS) or not (name or any(UNKNOWN in (v or "") for _, v in assigned))

    def _call(self, name: str, arguments: list[str], assigned: list[tuple[str, str | None]]) -> bool:
        body, is_defined = self._functions[name]
        variables, succeeds = self._variables, False
        outer, variables.arguments = variables.arguments, arguments
        self._locals.append({})
        try:
            for variable, value in assigned:
                self._assign(variable, value, is_local=True)
            with self._only_if(is_defined), self.until("return"):
                succeeds = self._node(body)
        finally:
            variables.arguments = outer
            for variable, hidden in self._locals.pop().items():
                variables.values[variable] = f"{UNKNOWN}${variable}" if hidden is None else hidden
        return succeeds

    def _builtin(self, command: Command, name: str, arguments: list[str]) -> None:
        variables = self._variables
        if name in _DECLARATIONS:
            is_local = name not in ("export", "readonly") and "-g" not in arguments
            is_plain = all(word in ("-r", "-x") for word in arguments if word.startswith("-"))
            for word in command.words[1:]:
                first, equals, _ = self._text(word).partition("=")
                unset = [(first, None)] if is_local or equals else []
                for variable, value in list(self._assignments([word])) or unset:
                    self._assign(variable, value if is_plain else None, is_local=is_local)
        elif name in _SET_VARIABLES or (name == "printf" and "-v" in arguments):
            variables.forget_named_in(command.text)
        elif name in ("source", ".", "eval"):
            variables.values.clear()
        elif name == "shift" and not arguments and variables.arguments and self._is_certain:
            variables.arguments = None if UNKNOWN in variables.arguments[0] else variables.arguments[1:]
        elif name == "shift" or (name == "set" and not re.match(r"[-+][a-zA-Z]", "".join(arguments))):
            variables.arguments = None
        elif name in ("break", "continue") and arguments:
            self._may_have_left.add("exit")  # It leaves several loops, and the import does not follow it.
        elif name in ("exit", "return", "break", "continue") and self._is_certain:
            raise _Leave(name)
        elif name in ("return", "break", "continue"):
            self._may_have_left.add(name)
        elif name == "exit":
            self.report(command).warn("The import takes it that the script does not stop here.")

    def _account_for(self, command: Command, name: str, arguments: list[str]) -> None:
        setting = self.report(command)
        setting.not_needed("it is a shell command, and not a setting")
        words = [*command.words, *filter(None, [command.input])]
        computed = (piece.text for word in words for piece in word.pieces if piece.kind == "computed")
        runs = [text for text in computed if re.search(r"qmgr\}?\s+[-<]|\|[^|]*qmgr", text, re.IGNORECASE)]
        if name and name not in (*_RUN_NOTHING, *_DECLARATIONS, "cat"):
            runs += [name, *arguments, self._text(command.input) if command.input else ""]
        if UNKNOWN in name or any("qmgr" in text.lower() for text in runs):
            self.inputs.append(Input(command.line, "", "it may run qmgr in a way that the import cannot follow"))
            skip(setting, self.inputs[-1].doubt)
        elif name in ("qenable", "qdisable", "qstart", "qstop") or (name == "pbsnodes" and "-o" in arguments):
            skip(setting, "it changes the server without qmgr")
        elif command.redirects_output and "server_priv/nodes" in command.text:
            setting.unsupported("what it writes is not read: give the nodes file to --nodes")
        elif name in ("source", ".", "sh", "bash", "eval") or name.endswith(".sh"):
            setting.warn("The import does not read what this runs. Any qmgr commands in it are missing.")

    def _qmgr(self, command: Command, arguments: list[str], piped: Input | None) -> bool:
        try:
            options, servers = getopt.gnu_getopt(arguments[:_MOST_ARGUMENTS], "ac:enz")
        except getopt.GetoptError:
            options, servers = [], [UNKNOWN]
        given = [Input(command.line, text) for option, text in options if option == "-c"]
        if not given and command.input:
            given = [Input(command.input.line, self._text(command.input))]
        elif not given and piped:
            given = [piped]
        if len(given) != 1:
            self.inputs.append(Input(command.line, "", "the script does not hold the commands that qmgr reads here"))
            skip(self.report(command), self.inputs[-1].doubt)
            return False
        if len(servers) > 1 or any("=" in server for server in servers):
            raise self._source.error(command.line, "expected qmgr -c and one command in quotes")
        if given[0].line != command.line or servers:
            self.report(command).not_needed("the commands that it gives qmgr are reported by themselves")
        for server in servers:
            self.report(command).warn(f'qmgr took "{server.strip(UNKNOWN)}" for a server. Here there is only one.')
        self.inputs.append(given[0]._replace(doubt="" if self._is_certain else _CONDITIONAL))
        return not is_query(given[0].text)


def skip(setting: Setting, doubt: str) -> None:
    setting.unsupported(f"skipped: {doubt}")
    setting.warn("The script's command is skipped. To be sure of every setting, import qmgr -c 'print server'.")


def read_script(source: Source) -> list[Input]:
    """In the order in which the script runs them. An input without text stands for a call that it cannot follow."""
    if "\0" in source.text:
        source.check_text(source.text.count("\n", 0, source.text.index("\0")) + 1, "\0")
    parser, script = shell.Parser(source, source.text, verbatim=_PLAIN_LINE), _Script(source)
    with script.until("exit", "return", "break", "continue"):
        script.run(parser.parse())
    for command in (command for command in parser.commands if command not in script.seen):
        script.report(command).not_needed("the script never reaches it")
    for line in parser.keywords.keys() - {command.line for command in parser.commands}:
        source.add(line, parser.keywords[line]).not_needed("it is the shell's own syntax")
    return script.inputs
