"""Normalisation of user-supplied names."""

import re
import unicodedata

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
"""Excludes the zero-width joiner and non-joiner, which are part of Persian and Indic spelling."""
_JOINERS = re.compile("(?<![^\\x00-\\u024f])[\u200c\u200d]+(?![^\\x00-\\u024f])")
"""Those joiners between Latin characters, where they have no visible effect."""
_SPACES = re.compile("[ \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]+")


def clean_name(text: str) -> str:
    """Return the stored form of a room, camera or lesson name: equal for names that look equal."""
    visible_text = _JOINERS.sub("", _INVISIBLE.sub("", text))
    return _SPACES.sub(" ", unicodedata.normalize("NFC", visible_text)).strip()


def normalize_name(text: str) -> str:
    return unicodedata.normalize("NFKC", clean_name(text)).casefold().strip().rstrip(".")


def normalize_class_name(text: str) -> str:
    """Convert `Raising Hand` or `raising-hand` to `raising_hand`."""
    return re.sub(r"[\s-]+", "_", normalize_name(text))
