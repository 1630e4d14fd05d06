"""Finds the characters that make a name differ from what it looks like, and shows them in messages."""

import re
import unicodedata
from collections.abc import Sequence

from windlass.policy.refusal import listed

# Unicode classes these as letters, marks or symbols, but they print as nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0]")
# Commas, quotes, a minus, stars and colons that have no ASCII character as their compatible form.
_LOOK_ALIKES = "\u060c\u201a\u201e\u3001\u3002\uff64\u2212\u2217\u204e\u2236\ua789"


def _is_misleading(character: str) -> bool:
    category, plain = unicodedata.category(character), unicodedata.normalize("NFKC", character)
    invisible = category[0] == "Z" or category in ("Cc", "Cf") or bool(_BLANK.match(character))
    like_punctuation = category in ("Pd", "Pi", "Pf") or (plain.isascii() and not plain.isalnum())
    return not character.isascii() and (invisible or like_punctuation or character in _LOOK_ALIKES)


def misleading_characters(text: str) -> list[str]:
    """The characters that are invisible, or look like a space or ASCII punctuation. Letters of any script are fine."""
    return [] if text.isascii() else list(filter(_is_misleading, dict.fromkeys(text)))


def name_characters(characters: Sequence[str]) -> str:
    return listed((f"U+{ord(each):04X} {unicodedata.name(each, 'control character')}" for each in characters), 4)


def reveal(text: str) -> str:
    """Spells out the misleading characters, as in "ann<U+00A0>lab"."""
    return text.translate({ord(each): f"<U+{ord(each):04X}>" for each in misleading_characters(text)})
