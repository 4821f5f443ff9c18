"""Names and labels, and how names are compared. The keys are stored, so changing one takes a migration."""

import re
import unicodedata

from voxfuse.errors import UsageError

_LABEL = re.compile(r"voice-([1-9][0-9]{0,14})")
_LIKE_A_LABEL = re.compile(r"(voice|unknown)-[1-9][0-9]*")
_ACCENTS = re.compile("[\u0300-\u036f]")
_DIGITS = re.compile("[0-9]+")
_WITHOUT_STROKES = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "’": "'"}
)


def label_of(number: int) -> str:
    """How someone without a name is shown."""
    return f"voice-{number}"


def number_in(label: str) -> int | None:
    """The number in a label, or None for any other text."""
    return int(found[1]) if (found := _LABEL.fullmatch(label)) else None


def looks_like_a_label(name: str) -> bool:
    """Whether a reader could take a name for the label of a voice or of a stranger."""
    return bool(_LIKE_A_LABEL.fullmatch(search_key(name)))


def check_new_name(name: str) -> None:
    """Refuse a name under which two people would be shown as one."""
    if looks_like_a_label(name):
        step = "Choose another name. To make one of two voices, merge them."
        raise UsageError(f"{name} reads as a label, so it cannot be a name.", step, code="name_like_label")


def caseless(name: str) -> str:
    """What names share if they differ only in letter case, by Unicode's canonical caseless match."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


def search_key(name: str) -> str:
    """A name without case or accents.

    Examples
    --------
    >>> search_key("Søren Émile")
    'soren emile'
    """
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", caseless(name)).casefold())
    return plain.translate(_WITHOUT_STROKES)


def sort_key(name: str) -> str:
    """As ``search_key``, with each number after the count of its digits, so that 9 comes before 10."""
    return _DIGITS.sub(_with_length, search_key(name))


def _with_length(number: re.Match[str]) -> str:
    digits = number[0].lstrip("0")
    return f"{len(digits):03}{digits}"
