"""The variables that a job takes from where it was submitted: PBS_O_*, and those of -v and -V."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from windlass.pbs.command import PbsError, Warn, shown
from windlass.pbs.options import Option, split_list

MOST_VARIABLES = 2000
MOST_VALUE_BYTES = 131_000
MOST_BYTES = 512_000

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,252}")
_DESCRIBED = ("HOME", "LANG", "LOGNAME", "PATH", "MAIL", "SHELL", "TZ")
# These describe the submitting process, or the job that it runs in, and would be false in the new job.
_LOCAL = re.compile(r"HOME|USER|LOGNAME|SHELL|TMPDIR|HOSTNAME|PWD|OLDPWD|SHLVL|_|(PBS|KUBERNETES|WINDLASS)_.*")


class Origin(NamedTuple):
    """Where and when qsub runs."""

    directory: str
    environ: Mapping[str, str]
    host: str
    now: datetime


def is_text(value: str) -> bool:
    """False for bytes that were not UTF-8, which Python keeps as lone surrogates and JSON cannot carry."""
    return not re.search("[\ud800-\udfff]", value)


def exported(options: Iterable[Option], environ: Mapping[str, str], warn: Warn) -> dict[str, str]:
    """What -V and -v pass on. A listed variable wins."""
    everything: dict[str, str] = {}
    listed: dict[str, str] = {}
    for option in options:
        if option.flag == "V" and not everything:
            wanted = {name: value for name, value in environ.items() if not _LOCAL.fullmatch(name)}
            everything = {name: value for name, value in wanted.items() if _can_pass(name, value)}
            if left := sorted(wanted.keys() - everything.keys()):
                names = shown(", ".join(left))
                warn(option.about(f"shell functions and values that are too long or not UTF-8 are left out: {names}"))
        elif option.flag == "v":
            listed |= _listed(option, environ, warn)
    return everything | listed


def _listed(option: Option, environ: Mapping[str, str], warn: Warn) -> dict[str, str]:
    variables = {}
    # In a directive the quotes of A="x,y" have not been through a shell, and still protect the comma.
    quoted = option.line and re.fullmatch(r"""(?:\w+(?:=(?:"[^"\\]*"|'[^']*'|[^,"'\\]*))?(?:,|\Z))+""", option.raw)
    for entry in split_list(option.raw if quoted else option.value):
        name, equals, value = entry.lstrip().partition("=")
        if not _NAME.fullmatch(name):
            raise option.refusal(
                f"{shown(name)} is not a variable's name: quote a value that has commas, as in A='x,y'"
            )
        if not equals and name not in environ:
            warn(option.about(f"{name} is not set here, so the job does not get it"))
        elif _can_pass(name, value := value if equals else environ[name]):
            variables[name] = value
        else:
            raise option.refusal(f"{name} must be UTF-8 text of at most {MOST_VALUE_BYTES:,} bytes")
    return variables


def _can_pass(name: str, value: str) -> bool:
    return bool(_NAME.fullmatch(name)) and is_text(value) and len(f"{name}={value}".encode()) <= MOST_VALUE_BYTES


def describe_origin(origin: Origin, workdir: str) -> dict[str, str]:
    given = {f"PBS_O_{name}": origin.environ[name] for name in _DESCRIBED if name in origin.environ}
    variables = {**given, "PBS_O_HOST": origin.host, "PBS_O_WORKDIR": workdir}
    return {name: value for name, value in variables.items() if _can_pass(name, value)}


def as_env(variables: Mapping[str, str]) -> list[dict[str, str]]:
    size = sum(len(f"{name}={value}".encode()) for name, value in variables.items())
    if len(variables) > MOST_VARIABLES or size > MOST_BYTES:
        raise PbsError(
            f"the job's {len(variables):,} variables, of {size:,} bytes, are over the limit of {MOST_VARIABLES:,} "
            f"variables or {MOST_BYTES:,} bytes: list those that it needs with -v"
        )
    return [{"name": name, "value": value} for name, value in variables.items()]
