"""Gives the characters of symbol fonts, which Unicode's private area holds, their meaning."""

# Those of Wingdings that answer a question on a form.
_BOXES = {0x6F: "☐", 0x71: "☐", 0xA8: "☐", 0x78: "☒", 0xFD: "☒", 0xFE: "☑", 0xFB: "✗", 0xFC: "✓"}


def symbol(code: int) -> str:
    """A box or a tick, and a bullet for any other symbol."""
    return _BOXES.get(code - 0xF000, "•")
