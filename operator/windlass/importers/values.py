"""Numbers, sizes and times as the old systems spelled them. A value that is none of these stops the import."""

import re
import string

from windlass.importers.source import Setting

_UNITS = "kmgtpe"


def integer(setting: Setting, text: str | None = None, *, signed: bool = False) -> int:
    text = (setting.value if text is None else text).strip()
    if not re.fullmatch(r"[-+]?[0-9]{1,18}", text) or (int(text) < 0 and not signed):
        raise setting.error(f"expected a whole number{'' if signed else ', 0 or more'}")
    return int(text)


def number(setting: Setting, text: str | None = None) -> float:
    text = (setting.value if text is None else text).strip()
    if not re.fullmatch(r"[-+]?(?:[0-9]{1,18}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})", text):
        raise setting.error("expected a number, such as 10 or 0.5")
    return float(text)


def boolean(setting: Setting) -> bool:
    word = setting.value.strip().lower()
    if word in ("true", "t", "y", "yes", "on", "1"):
        return True
    if word in ("false", "f", "n", "no", "off", "0"):
        return False
    raise setting.error("expected True or False")


def pbs_size(setting: Setting, text: str | None = None) -> int:
    """Bytes. A word counts as Torque's four bytes, the smaller of the two readings."""
    match = re.fullmatch(rf"([0-9]{{1,20}})([{_UNITS}]?)([bw]?)", (setting.value if text is None else text).lower())
    if not match:
        raise setting.error("expected a size, such as 512mb or 4gb")
    return (int(match[1]) << 10 * (_UNITS.index(match[2]) + 1 if match[2] else 0)) * (4 if match[3] == "w" else 1)


def _seconds(setting: Setting, text: str, units: tuple[int, ...] = (1, 60, 3600, 86400)) -> int:
    """`units` are the seconds that each field stands for, from the right."""
    if not re.fullmatch(r"(?:[0-9]{1,12}:){0,3}[0-9]{1,12}(?:\.[0-9]{1,9})?", text):
        raise setting.error("expected a time, such as 3600 or 01:00:00")
    return round(sum(float(count) * unit for count, unit in zip(reversed(text.split(":")), units, strict=False)))


def pbs_seconds(setting: Setting) -> int:
    return _seconds(setting, setting.value)


def maui_seconds(setting: Setting, text: str | None = None) -> int:
    text = setting.value if text is None else text
    if text.count(":") != 1:
        return _seconds(setting, text)
    setting.warn("Maui read two fields as HH:MM, unlike Torque and its own manual. The import does the same.")
    return _seconds(setting, text, (60, 3600))


def trimmed(name: str) -> str:
    """The old systems knew only ASCII's white space. To them a no-break space was part of a name."""
    return name.strip(string.whitespace)


def words(text: str, separators: str = ",") -> list[str]:
    """The distinct entries of a list, which ASCII's white space separates too."""
    return list(dict.fromkeys(filter(None, re.split(rf"[\s{re.escape(separators)}]+", text, flags=re.ASCII))))
