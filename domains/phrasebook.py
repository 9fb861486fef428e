"""Idioms of arithmetic that small models misread, each with its formula.

Such a model copies the example that it saw last, and a prompt has room for few. So a step that uses
one of these idioms is shown that one.
"""

import re
from functools import lru_cache

from .base import Example

_IDIOMS = {
    "value + 73": (
        *("Raise it by 73", "Lift it by 73", "Bump it up by 73", "Top it up with 73"),
        *("Make it 73 higher", "Advance it by 73", "Enlarge it by 73"),
    ),
    "value - 73": (
        *("Cut it by 73", "Shrink it by 73", "Make it 73 smaller", "Knock 73 off it"),
        *("Take 73 away from it", "Diminish it by 73", "Trim it by 73"),
    ),
    "730046 - value": (
        *("Subtract it from 730046", "Take it away from 730046", "Take it off 730046"),
        *("Deduct it from 730046", "Remove it from 730046", "Replace it with 730046 minus it"),
    ),
    "value * 6": ("Make it 6 times bigger", "Increase it by a factor of 6"),
    "value / 6": (
        *("Split it into 6 equal parts", "Share it among 6", "Make it 6 times smaller"),
        "Reduce it by a factor of 6",
    ),
    "730046 / value": ("Divide 730046 by it",),
    "value ** 6": ("Raise it to the power of 6",),
    "value * (1 + 6 / 100)": ("Increase it by 6%", "Raise it by 6%", "Add 6%"),
    "value * (1 - 6 / 100)": ("Reduce it by 6%", "Cut it by 6%", "Take 6% off"),
}
_IT = re.compile(
    r"\b(?:the |this |that )(?:current |running |previous )?"
    r"(?:value|number|total|result|amount|sum|answer|figure)\b|\bwhat you have\b|\bitself\b"
)


def _wording(step: str) -> str:
    """The words, with all numbers alike and all names for the value alike."""
    text = _IT.sub("it", step.lower()).replace("percent", "%")
    words = re.findall(r"[a-z]+|[#%]", re.sub(r"\d[\d,.]*", " # ", text))
    return f" {' '.join(words)} "


_BOOK = {
    _wording(step): Example(f"value = 351209\nStep: {step}", f"value = {formula}")
    for formula, steps in _IDIOMS.items()
    for step in steps
}


@lru_cache(maxsize=1024)
def idiom_in(step: str) -> Example | None:
    """The longest idiom that the step uses word for word."""
    wording = _wording(step)
    return _BOOK.get(max((idiom for idiom in _BOOK if idiom in wording), key=len, default=""))


_FORK = re.compile(r"\bif\b.{1,300}\b(?:if|otherwise|else)\b", re.IGNORECASE)
_TWO_WAYS = Example(
    "n = 12\nStep: If n is over 10, halve it; if it is not, add 7",
    "n = n / 2 if n > 10 else n + 7",
    "There are two cases.",
)


def fork_in(step: str) -> Example | None:
    """After an example with one branch, a small model leaves a step's second branch out."""
    return _TWO_WAYS if _FORK.search(step) else None
