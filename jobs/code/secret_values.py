"""Finds what to mask in a secret file of names and values, such as `.env`.

Everything is masked that is not plainly a name, punctuation or a harmless value. That includes
comments, which often hold an old password.
"""

import re
from collections.abc import Iterator

from .redaction import Span

# Words with few digits, which a token that serves as a key in a mapping is not.
_WORD = r"(?:[A-Z]{1,16}+|[A-Z]?[a-z]{1,16}+(?:[A-Z][a-z]{1,16}+)*+)\d{0,2}+"
_NAME = rf"_?{_WORD}(?:[_.-]{{1,2}}{_WORD})*+"
_STRING = r"""(?s:"{3}.*?"{3}|'{3}.*?'{3}|"(?:[^"\\]|\\.)*+"|'[^']*+'|`[^`]*+`|["'`].*)"""
_JSON_PIECE = re.compile(
    rf'[\s{{}}\[\],:]+|"(?P<name>{_NAME})"\s*:\s*(?P<value>{_STRING}|[^\s{{}}\[\],]*)'
    rf"|(?P<other>{_STRING}|[^\s{{}}\[\],]+)"
)
_LINE_PIECE = re.compile(
    rf"\s*\n|[ \t]*(?:\[{_NAME}\]|---|[{{}}\[\]],?)[ \t]*$"
    rf"|(?P<indent>[ \t]*(?:- +)?)(?:export +)?(?P<name>{_NAME})(?:[ \t]*=(?!=)|:(?=\s))[ \t]*"
    # A value goes on in a PEM block, a here-document or quotation marks, or after a backslash.
    r"(?P<value>-----BEGIN(?s:.*?)(?:-----END.*|\Z)|<<-?(?P<end>\w+)(?s:.*?)(?:^\s*(?P=end)$|\Z)"
    rf"|(?:{_STRING}|(?=\S))(?:\\\n|.)*(?:\n+(?P=indent)[ \t]+\S.*)*|)"
    r"|[ \t]*(?P<other>-----BEGIN(?s:.*?)(?:-----END.*|\Z)|#.*"
    rf"|(?:(?<=[=: ]){_STRING}|.)+)",
    re.MULTILINE,
)
_SENSITIVE = re.compile(r"(?i)pass|pw|secret|token|key|credential|salt|pin(?![a-z])|seed")
_HARMLESS = re.compile(
    r"(?i)|[01]|true|false|yes|no|on|off|null|none|debug|info|warn(?:ing)?|error|trace|utf-?8"
    r"|dev(?:elopment)?|prod(?:uction)?|staging|test(?:ing)?|local"
    r"|(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d{1,5})?/?"
)
# Under any other name, a number may be a PIN or an account.
_QUANTITY = re.compile(
    r"(?:^|[_.-]|(?=[A-Z][a-z]))(?i:port|timeout|size|count|workers|threads|retries|ttl|seconds"
    r"|minutes|ms|limit|interval|delay|version|connections|concurrency|max|min)(?![a-z])"
)
_SCALAR = re.compile(r"""(["']?)(\S{0,40}?)\1(?:[ \t]++(#.*))?[ \t]*+""")


def _is_harmless(name: str, value: str) -> bool:
    if _SENSITIVE.search(name):
        return not value
    is_quantity = _QUANTITY.search(name) and re.fullmatch(r"[\d.]{1,7}[A-Za-z]{0,2}", value)
    return bool(is_quantity or _HARMLESS.fullmatch(value))


def spans_in(text: str) -> Iterator[Span]:
    is_json = text.lstrip().startswith("{")
    for piece in (_JSON_PIECE if is_json else _LINE_PIECE).finditer(text):
        if piece["other"]:
            yield piece.span("other")
        elif piece["value"]:
            scalar = _SCALAR.fullmatch(text, *piece.span("value"))
            if not (scalar and _is_harmless(piece["name"], scalar[2])):
                yield piece.span("value")
            elif scalar[3]:
                yield scalar.span(3)
