"""A decision against a job, with its reason."""

from collections.abc import Iterable


class Refusal(Exception):
    """`reason` is one word, for status and metrics. `message` names the rule, its value and the object that sets it.

    A temporary refusal (a full or disabled queue) may pass, so a routing queue keeps the job and tries again.
    """

    def __init__(self, reason: str, message: str, *, temporary: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.temporary = temporary


def listed(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(count: float, noun: str) -> str:
    return f"{count:.10g} {noun}{'' if count == 1 else 's'}"
