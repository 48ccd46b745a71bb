"""Which of an index's names a scan's file bears, however each was written."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from itertools import groupby

Key = tuple[str, ...]

_PART = re.compile(r"\d+|[^\W\d_]+")
_SUBDIVISION = re.compile(r"\d{1,3}|[^\W\d_]|[ns][ew]|[ivx]+")  # such as 15, b, NW or IV
_PREFIX = 3  # letters: "sheet12" names sheet 12, but "p12" may be part of a longer name


def key_of(name: str) -> Key:
    """The same for "72 P/15", "72p15" and "72_P_015"."""
    return _joined([part for word in _words(name) for part in word])


def keys_in(name: str, known: Collection[Key]) -> tuple[list[Key], bool]:
    """The known names within a file's, but for parts of longer ones; and whether those are clear.

    One is not, if the file's name goes on as a part of that sheet would, as 72 P does in 72_P_15.
    """
    words = _words(name)
    parts = [(number, part) for number, word in enumerate(words) for part in word]
    texts, spans = [part for _, part in parts], []
    for start in range(len(parts)):
        if start and parts[start - 1][0] == parts[start][0] and not _is_prefix(texts[start - 1]):
            continue
        for end in range(start + 1, len(parts) + 1):
            ends_word = end == len(parts) or parts[end][0] != parts[end - 1][0]
            if ends_word and _joined(texts[start:end]) in known:
                spans.append((start, end))
    spans = [a for a in spans if not any(b != a and b[0] <= a[0] and a[1] <= b[1] for b in spans)]

    def subdivides(part: int) -> bool:
        return 0 <= part < len(parts) and bool(
            _SUBDIVISION.fullmatch("".join(words[parts[part][0]]))
        )

    clear = not any(
        subdivides(end) or (end - start == 1 and subdivides(start - 1)) for start, end in spans
    )
    return list(dict.fromkeys(_joined(texts[start:end]) for start, end in spans)), clear


def _is_prefix(part: str) -> bool:
    return not part.isdecimal() and len(part) >= _PREFIX


def _words(name: str) -> list[list[str]]:
    """Each word's runs of letters and of digits, in lower case and without accents."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return list(filter(None, map(_PART.findall, re.split(r"[\W_]+", plain.casefold()))))


def _joined(parts: list[str]) -> Key:
    key: list[str] = []
    for digits, run in groupby(parts, str.isdecimal):
        if digits:
            key += [part.lstrip("0") or "0" for part in run]
        else:
            key.append("".join(run))
    return tuple(key)
