"""Looks a quotation up in a text, allowing for the ways in which people and models quote.

Letter case, spacing, punctuation and a hyphen at the end of a line make no difference. An ellipsis
or a pair of square brackets stands for words that were left out. Numbers must match exactly.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import islice

# Up to this length, the words that an ellipsis left out are given back with the rest.
LONGEST_PASSAGE = 600
# The places at which the first part of a quotation is tried.
_MOST_STARTS = 50

_SIGNS = "+/%=<>$€£"
_TOKEN = re.compile(rf"(?:(?<!\w)-)?\d+(?:[.,]\d+)*|[^\W\d_]+|[{_SIGNS}]")
_BETWEEN = rf"(?:[^\w{_SIGNS}]|_)*"
_GAP = re.compile(r"\[[^\]]*\]|\.(?: ?\.){2,}")
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|«([^»]+)»|„([^“”]+)[“”]')
_BROKEN_WORD = re.compile(r"(?<=[^\W\d])-\s*\n\s*|\N{SOFT HYPHEN}")


def find_quote(quote: str, text: str) -> str | None:
    """The passage of `text` that `quote` quotes, or None if there is none.

    An ellipsis can hide a "not", so the passage has the words that were left out, unless it is
    long. Where `quote` has words of its own around quotation marks, only what is inside counts.
    """
    source, quote = _normalised(text), _normalised(quote)
    if passage := _passage(_GAP.split(quote), source) or _passage([quote], source):
        return passage
    marked = [_passage(_GAP.split("".join(own)), source) for own in _QUOTED.findall(quote)]
    return " … ".join(filter(None, marked)) if marked and all(marked) else None


@lru_cache(maxsize=64)
def _normalised(text: str) -> str:
    whole = _BROKEN_WORD.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(whole.replace("\N{MINUS SIGN}", "-").split())


def _passage(parts: list[str], source: str) -> str | None:
    """The shortest stretch of the source that holds all the parts, in their order."""
    patterns = [_pattern(tokens) for part in parts if (tokens := _TOKEN.findall(part))]
    found: list[list[re.Match[str]]] = []
    for start in islice(patterns[0].finditer(source), _MOST_STARTS) if patterns else ():
        matches = [start]
        for pattern in patterns[1:]:
            if match := pattern.search(source, matches[-1].end()):
                matches.append(match)
        if len(matches) < len(patterns):
            break
        found.append(matches)
    if not found:
        return None
    best = min(found, key=lambda matches: matches[-1].end() - matches[0].start())
    whole = source[best[0].start() : best[-1].end()]
    return whole if len(whole) <= LONGEST_PASSAGE else " … ".join(match[0] for match in best)


def _pattern(tokens: list[str]) -> re.Pattern[str]:
    """Matches the tokens in a row. The 100 of a quotation is not found in 1000 or in 100.5."""
    spelt = (
        rf"(?<!\d)(?<!\d[.,]){re.escape(token)}(?![.,]?\d)"
        if token[-1].isdigit()
        else re.escape(token)
        for token in tokens
    )
    return re.compile(_BETWEEN.join(spelt), re.IGNORECASE)
