"""Converts a Torque ACL, where the first match decides, to an allow list and a deny list, where deny wins."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from windlass.api.access import host_matches, is_host_pattern
from windlass.importers.source import MOST_ENTRIES, Setting

Noun = Literal["users", "groups", "hosts"]
# These limits are lower because each host and each denial is compared with every other entry.
MOST_HOSTS = 1_000
MOST_DENIALS = 200


class Entry(NamedTuple):
    """`name` from `host`. Either may be "*", for any."""

    name: str
    host: str
    setting: Setting

    def written(self, noun: Noun) -> str:
        if noun == "hosts":
            return self.host
        return self.name if self.host == "*" else f"{self.name}@{self.host}"


class Acl(NamedTuple):
    allowed: list[Entry]
    denied: list[Entry]


def is_literal(host: str) -> bool:
    return "*" not in host and "[" not in host


@lru_cache(maxsize=4 * MOST_ENTRIES)
def _ends(pattern: str) -> tuple[str, str]:
    """The text before the first wildcard, and after the last."""
    parts = re.split(r"[*\[\]]", pattern.rstrip("."))
    return parts[0], parts[-1]


def _ends_agree(one: str, other: str) -> bool:
    """False only if no host matches both. It is much quicker than matching, and settles most pairs."""
    (head, tail), (other_head, other_tail) = _ends(one), _ends(other)
    return (tail.endswith(other_tail) or other_tail.endswith(tail)) and (
        head.startswith(other_head) or other_head.startswith(head)
    )


def covers(outer: str, inner: str) -> bool:
    """Whether every host of one pattern is certain to match another."""
    if outer == inner or is_literal(outer):
        return outer == inner
    return _ends_agree(outer, inner) and host_matches(outer, inner) and (is_literal(inner) or "[" not in outer)


def may_overlap(one: str, other: str) -> bool:
    if not _ends_agree(one, other):
        return False
    return not (is_literal(one) or is_literal(other)) or covers(one, other) or covers(other, one)


def host_pattern(setting: Setting, text: str) -> str:
    backwards = any(int(low) > int(high) for low, high in re.findall(r"\[([0-9]{1,9})-([0-9]{1,9})\]", text))
    if not is_host_pattern(text) or backwards or len(text) > 253:
        raise setting.error('expected a host name, in which "*" or a range such as [1-20] may stand')
    return text.lower()


def read_entry(setting: Setting, noun: Noun) -> Entry:
    text = setting.value[1:] if setting.value.startswith(("+", "-")) else setting.value
    if noun == "hosts":
        return Entry("*", host_pattern(setting, text), setting)
    name, at, host = text.partition("@") if noun == "users" else (text, "", "")
    if not name or len(text) > 253:
        raise setting.error("expected a name of up to 253 characters")
    return Entry(name, host_pattern(setting, host) if at else "*", setting)


def check_length(settings: list[Setting], most: int, what: str = "entries") -> None:
    if len(settings) > most:
        raise settings[most].error(f"the list is over the limit of {most:,} {what}")


def _comes_first(allow: Entry, deny: Entry, noun: Noun, position: dict[Setting, int]) -> bool:
    """Whether Torque was certain to try the allowing entry first. It sorted specific hosts ahead of wildcards."""
    if noun == "groups":
        return position[allow.setting] < position[deny.setting]
    return allow.host != deny.host and covers(deny.host, allow.host)


def read_acl(settings: list[Setting], noun: Noun) -> Acl:
    """Never admits anyone whom the list refused. Where it refuses more, the entry gets a warning."""
    check_length(settings, MOST_HOSTS if noun == "hosts" else MOST_ENTRIES)
    check_length([setting for setting in settings if setting.value.startswith("-")], MOST_DENIALS, "denials")
    position = {setting: index for index, setting in enumerate(settings)}
    allowed: list[Entry] = []
    denied: list[Entry] = []
    others: list[Entry] = []  # A lone "+" admits whoever matches no entry.
    for setting in settings:
        if setting.value in ("+", "-"):
            for entry in others:
                entry.setting.replaced_by(setting.line)
            others = [Entry("*", "*", setting)] if setting.value == "+" else []
            setting.not_needed("whoever matches no entry is refused")
        elif "*" in (entry := read_entry(setting, noun)).name and noun != "hosts":
            setting.unsupported("left out: in Torque a name was literal, so this entry matched nobody")
            setting.warn(f'"*" in a name matched nobody in Torque. To mean anyone, put "*" in {noun} yourself.')
        else:
            (denied if setting.value.startswith("-") else allowed).append(entry)
    needed = []
    for deny in denied:
        deny.setting.count_comparisons(len(allowed))
        rivals = [allow for allow in allowed if allow.name == deny.name and may_overlap(allow.host, deny.host)]
        ahead = [allow for allow in rivals if _comes_first(allow, deny, noun, position)]
        if rivals and len(ahead) == len(rivals) and (not others or noun == "groups"):
            deny.setting.not_needed("the entries that it overlaps came first, and nothing else admits what it denies")
            continue
        needed.append(deny)
        for allow in rivals:
            if allow.host == deny.host or not covers(allow.host, deny.host):
                allow.setting.warn(
                    f'Torque could admit "{allow.written(noun)}" ahead of the entry "{deny.setting.value}". '
                    "Here a denial always wins."
                )
    return Acl(allowed + others, needed)


def intersect(ones: list[Entry], others: list[Entry]) -> list[Entry]:
    """The entries for those who pass both lists."""
    by_name: dict[str, list[Entry]] = {}
    for other in others:
        by_name.setdefault(other.name, []).append(other)
    both: list[Entry] = []
    for one in ones:
        candidates = others if one.name == "*" else by_name.get(one.name, []) + by_name.get("*", [])
        one.setting.count_comparisons(len(candidates))
        if len(both) > 2 * MOST_ENTRIES:
            raise one.setting.error(f"the server's lists combine to over the limit of {MOST_ENTRIES:,} entries")
        for other in (other for other in candidates if may_overlap(one.host, other.host)):
            name = other.name if one.name == "*" else one.name
            if covers(one.host, other.host) or covers(other.host, one.host):
                host = other.host if covers(one.host, other.host) else one.host
                both += [Entry(name, host, one.setting), Entry(name, host, other.setting)]
            else:
                one.setting.warn(
                    f'Torque admitted hosts that match both "{one.host}" and a pattern of another server list that '
                    "overlaps it in part. No one pattern says that, so here they are refused."
                )
    return both
