"""Flags as getopt reads them, each remembering where it was written so that a message can name the line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from windlass.pbs.command import FAILED, USAGE, PbsError, shown


class Word(NamedTuple):
    text: str
    raw: str  # With its quotes, if it stood in a directive.


class Option(NamedTuple):
    flag: str
    value: str = ""
    line: str = ""  # "job.pbs:3" for a directive, and empty for the command line.
    raw: str = ""

    def about(self, remark: str) -> str:
        written = f"-{self.flag} {shown(self.value)}" if self.value else f"-{self.flag}"
        return f"{self.line}: {written}: {remark}" if self.line else f"{written}: {remark}"

    def refusal(self, cause: str) -> PbsError:
        return PbsError(self.about(cause))


@contextmanager
def blaming(option: Option) -> Iterator[None]:
    """Turns a ValueError into a refusal that names the option and its line."""
    try:
        yield
    except ValueError as error:
        raise option.refusal(str(error)) from None


def read_options(
    words: Sequence[Word], known: str, line: str = "", *, has_negatives: bool = False
) -> tuple[list[Option], list[str]]:
    """Options and operands, in any order. `known` is as for getopt: a letter, with a colon if it takes a value.

    With `has_negatives`, a word such as -5 is an operand.
    """
    options, operands = [], []
    rest = iter(words)
    for word in rest:
        if word.text == "--":
            operands += [word.text for word in rest]
        elif word.text.startswith("-") and word.text != "-" and not (has_negatives and word.text[1].isdigit()):
            for position, flag in enumerate(word.text[1:], 2):
                if not flag.isalnum() or flag not in known:
                    raise _misuse(f"there is no option {shown(word.text if flag == '-' else '-' + flag)}", line)
                if f"{flag}:" not in known:
                    options.append(Option(flag, line=line))
                    continue
                # PSI/J writes -N="name".
                attached = Word(word.text[position:].removeprefix("="), word.raw[position:].removeprefix("="))
                value = attached if word.text[position:] else next(rest, None)
                if value is None:
                    hint = ' (a word that starts with "#" is a comment: is this an unfilled template?)' if line else ""
                    raise _misuse(f"-{flag} needs a value{hint}", line)
                options.append(Option(flag, value.text, line, value.raw))
                break
        else:
            operands.append(word.text)
    return options, operands


def read_arguments(
    arguments: Sequence[str], known: str, *, has_negatives: bool = False
) -> tuple[list[Option], list[str]]:
    return read_options([Word(text, text) for text in arguments], known, has_negatives=has_negatives)


def latest(options: Iterable[Option]) -> dict[str, Option]:
    return {option.flag: option for option in options}


def check_format(given: dict[str, Option]) -> None:
    if "F" in given and given["F"].value.lower() != "json":
        raise PbsError("-F takes only json", USAGE)


def split_list(text: str) -> list[str]:
    """The items of `a=1,b="x,y"`. Quotes protect commas only around a whole value, so `a=it's` stays text."""
    items = re.finditer(r"""([^,=]*=)("[^"]*+"|'[^']*+')(?=,|\Z)|((?:\\,|[^,])+)""", text)
    return [item[3].replace("\\,", ",") if item[3] else item[1] + item[2][1:-1] for item in items]


def _misuse(cause: str, line: str) -> PbsError:
    return PbsError(f"{line}: {cause}", FAILED) if line else PbsError(cause, USAGE)
