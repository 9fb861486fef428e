"""Keeps text from becoming a formula in a spreadsheet."""

import re

# A spreadsheet may run a cell that starts so. One that expects semicolons ignores our quotes, and
# starts a cell after each semicolon and line break.
_PLACES = (
    r"""\A{0}(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"""
    r"""|(?<=[;\t\r\n]){0}(?=[ "]*(?:[=@]|[+-]\S))"""
)
_FORMULA, _GUARD = re.compile(_PLACES.format("")), re.compile(_PLACES.format("'"))


def guarded(text: str) -> str:
    return _FORMULA.sub("'", text)


def unguarded(text: str) -> str:
    return _GUARD.sub("", text)
