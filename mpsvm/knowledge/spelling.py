"""How people type a condition, and how Python's parser needs it spelled."""

import re
from collections.abc import Callable

CONNECTIVES = ("and", "or", "not")
BACKQUOTED = r"`[^`]*`"
# A quote opens only at the start of a word, so that the apostrophe in Crohn's opens nothing.
TEXT = r"""(?<!\w)(?:["“„][^"“”]*["“”]|['‘][^'‘’]*['’])"""
QUOTED = f"{BACKQUOTED}|{TEXT}"
_LETTER = r"A-Za-z_\x80-\U0010ffff"
BARE_NAME = rf"(?<![{_LETTER}0-9.])[{_LETTER}][{_LETTER}0-9.]*"

_TRUTHS = {"true": "1", "false": "0"}  # after ==, for a column of them
_PLAIN_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "—": "-", "‑": "-", "≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": "!=", "×": "*"}
)

# Slips that Python would report obscurely, or would read as something else.
_CURES = {
    r"`": "a backquote is never closed; write a name as `cell size`",
    r"[\"'“”„‘’]": 'a quote is never closed; write a category as in colour == "red"',
    r"=[<>]": "write '<=' or '>=', with the '=' last",
    r"(?<![<>=!])=(?!=)": "'=' does not compare; write '=='",
    r"&": "'&' does not join conditions; write 'and'",
    r"\|": "'|' does not join conditions; write 'or' (and for |x| <= 1, write -1 <= x <= 1)",
    r"\d,\d": "a number has a comma; write a decimal point and no thousands separator, as in 1234.5",
    r"\^": "'^' is not a power; write '**'",
    r"#": "'#' is not part of a condition; put a name that has one in backquotes",
}


def outside_quotes(edit: Callable[[str], str], text: str) -> str:
    """Apply `edit` to the stretches of text between backquoted names and quoted categories."""
    pieces = re.split(f"({QUOTED})", text)
    pieces[::2] = map(edit, pieces[::2])
    return "".join(pieces)


def tidy(text: str) -> str:
    """The text on one line, with plain spaces and ASCII operators. What is quoted stays as it is."""
    return outside_quotes(lambda piece: re.sub(r"\s+", " ", piece.translate(_PLAIN_SYMBOLS)), text).strip()


def shorten(text: str, width: int = 120) -> str:
    """The text, cut to a length that suits a message."""
    return text if len(text) <= width else text[: width - 3] + "..."


def mask_names(text: str) -> tuple[str, dict[str, str]]:
    """Replace each name and category by a placeholder; return the new text and what each one replaced.

    Python then never sees a name, so it cannot reject a keyword or rewrite a letter (it turns µ into μ).
    """
    spellings: dict[str, str] = {}

    def mask(match: re.Match[str]) -> str:
        word = match.group()
        if word in CONNECTIVES:
            return word
        if word.lower() in CONNECTIVES:
            raise ValueError(f"write {word!r} in lower case, or in backquotes if it is a feature's name")
        if word.lower() in ("inf", "infinity", "nan", "np.inf", "np.nan", "∞"):
            raise ValueError(f"{word!r} is not finite; leave an open side out, or use backquotes if it is a feature")
        if word.lower() in _TRUTHS and text[: match.start()].rstrip().endswith("=="):
            return _TRUTHS[word.lower()]
        placeholder = f"_{len(spellings)}_"
        spellings[placeholder] = word
        return f" {placeholder} "

    masked = re.sub(f"{QUOTED}|{BARE_NAME}", mask, text).strip()
    for slip, cure in _CURES.items():
        if re.search(slip, masked):
            raise ValueError(cure)
    return masked, spellings


def unmask_names(masked: str, spellings: dict[str, str]) -> str:
    """A stretch of masked text as its author wrote it."""
    return re.sub(r" ?(_\d+_) ?", lambda match: spellings.get(match[1], match[0]), masked)
