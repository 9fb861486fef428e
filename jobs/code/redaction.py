"""Finds the secret values in a text, and masks them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote

Span = tuple[int, int]

MASK = "[… secret left out …]"
# A shorter value, such as `true` or a port, says nothing and stands everywhere.
_SHORTEST = 5

_KEY_BODY = re.compile(
    r"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
    r"((?:(?!-{4})[^()]){0,200}?[A-Za-z0-9+/]{20}(?:(?!-{4})[^()])*+)(?=-{4,5} ?END)"
    # A key that is too short for that, and one whose end is missing.
    r"""|-{5}BEGIN [A-Z0-9 ]*PRIVATE KEY-{5}(\n(?:(?!-{4})[^(){}%$"'])++)(?=-{5}END)"""
    r"|-{5}BEGIN [A-Z0-9 ]*PRIVATE KEY-{5}((?:(?:\s|\\n)+[A-Za-z0-9+/=]{20,})+)"
)
# Tokens that their issuers give a prefix, so that they can be told wherever they stand.
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9_-])(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|[sr]k_live_\w{16,}|sk-(?=[\w-]*\d)[\w-]{32,}"
    r"|AIza[\w-]{35}|GOCSPX-[\w-]{20,}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40,}|hf_[A-Za-z0-9]{34,}"
    r"|SG\.[\w-]{22}\.[\w-]{43}|AGE-SECRET-KEY-1[A-Z0-9]{50,})"
)
_SENSITIVE = re.compile(
    r"(?i)(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth|salt)"
    r"(?:[_-]?(?:base|data|id|\d+))?$"
)
_PAIR = re.compile(
    r"""(?<![\w.-])([\w.-]++)["']?[ \t]*(?:[=:>]|(?<=password)[ \t]|(?<=["']),)[ \t]*"""
    r"""(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)'|([^\s"'{\[<]\S*))"""
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{20,}")
# Ordinary code is likely to hold a plain word, a path or a reference to another variable.
_ORDINARY = re.compile(r"[A-Za-z]{0,11}|[./~$].*|.{0,7}")
_SETTING = re.compile(
    r"(?i)false|debug|error|warn(?:ing)?|trace|production|development|staging|localhost|utf-8"
)
# In an ordinary file, a name and its value must both look like a credential.
_CREDENTIAL = (
    r"(?:pass(?:word|wd|phrase)|[_.-]pass|pwd|secret|token"
    r"|(?:api|access|secret|private|account|master|encryption|signing)[_-]?key(?:_base)?)"
)
_QUOTED = r"""\\?["']([^\s"'\\]+)\\?["']"""
_VALUE = rf"""(?:{_QUOTED}|([^\s"'<]+))"""
_IN_SETTINGS = re.compile(
    rf"""(?i){_CREDENTIAL}\\?["']?[ \t]*(?:[:?]?=|:-?|>)[ \t]*{_VALUE}"""
    rf"|(?:\b(?:ENV|ARG|setenv|setx|set -\w+)[ \t]+|--)[\w-]{{0,60}}?{_CREDENTIAL}[ \t]+{_VALUE}"
    # The name and the value are two fields, as in Kubernetes and in .NET.
    rf"""|{_CREDENTIAL}["']?,?\s+["']?value["']?[ \t]*[=:][ \t]*{_VALUE}"""
)
_IN_CODE = re.compile(rf"""(?i){_CREDENTIAL}["']?\]?[ \t]*(?::?=>?|:)[ \t]*{_QUOTED}""")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?![./~$%{<])(?!.*\$[{(])\S{8,}")
_WITHOUT_DIGITS = re.compile(r"(?=.*[a-z][A-Z])[A-Za-z]{12,}|(?=.*[!@#*^&]\w)\w\S{7,}")
# In code, a text such as `OAUTH2_TOKEN` is the name of a variable or of a header.
_IDENTIFIER = re.compile(r"[A-Za-z]+\d{0,2}(?:[_.:/-]+[A-Za-z]+\d{0,3})+")
# What stands in these places is a password in any file, unless it is a placeholder.
_IN_PLACE = re.compile(
    rf"(?i){_URL_PASSWORD.pattern}"
    r"""|(?:[;?&]|; (?=\w+=[^;\s]+;)|["'])(?:password|pwd|accountkey|sharedaccesskey)="""
    r"""([^;&\s"'<]+)"""
    r"|authorization\W{1,8}(?:bearer|basic|token|apikey) +([\w.~+/=-]+)"
    r"""|\bcurl\b.{0,200}? (?:-u|--user)[ =]?["']?[^\s:"']+:([^\s"']+)"""
)
# A line of code without one of these is passed over, since a whole repository is searched.
_CLUE = re.compile(r"pass|pwd|secret|token|key|auth|bearer|curl|@")
_BEARER = re.compile(r"\bBearer +([\w.~+/=-]+)")
_PLACEHOLDER = re.compile(r".{0,7}|[a-z_-]{0,15}|[A-Z_]+|[$%{<*].*|.*(?:[$#]\{|\$\().*")
# pytest and unittest abbreviate a long value, and leave its two ends.
_ELLIPSIS = re.compile(r"\.{3,}|\[\d+ chars\]")
_BREAK = re.compile(r"""[\s'"\\]""")


def embedded_in(text: str) -> set[str]:
    """The private keys and tokens that any text may hold, known by their form."""
    bodies = ("".join(groups).strip() for groups in _KEY_BODY.findall(text))
    return {*filter(None, bodies), *_TOKEN.findall(text)}


def key_lines(key: str) -> list[str]:
    return _BASE64.findall(key.replace("\\n", "\n"))


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    """Each name with its value. A value with escapes comes both with and without them."""
    for name, quoted, *others in _PAIR.findall(text):
        yield name, quoted or "".join(others)
        if "\\" in quoted:
            with suppress(ValueError):
                yield name, json.loads(f'"{quoted}"')


def credentials_in(text: str) -> set[str]:
    """The values of a secret file that are surely secret: its passwords, tokens and keys."""
    found = {value for name, value in _pairs(text) if _SENSITIVE.search(name)}
    found.update(_URL_PASSWORD.findall(text))
    if len(words := text.split()) == 1 and not re.search(r"[=:].", words[0]):
        found.update(words)
    for secret in embedded_in(text):
        found.update([secret, *key_lines(secret)])
    return {value for value in found if not _ORDINARY.fullmatch(value)}


def passwords_in(text: str, *, is_settings: bool) -> set[str]:
    """The passwords and tokens of an ordinary file. In code, a value has quotation marks."""

    def values(pattern: re.Pattern[str]) -> set[str]:
        return {"".join(match.groups("")) for match in pattern.finditer(text)}

    if is_settings:
        pairs = (value for name, value in _pairs(text) if re.search(f"(?i){_CREDENTIAL}$", name))
        named = {*pairs, *(value.rstrip("},;)") for value in values(_IN_SETTINGS))}
        found = {*filter(_WITHOUT_DIGITS.fullmatch, named)}
    else:
        text = "\n".join(line for line in text.split("\n") if _CLUE.search(line.lower()))
        named = {value for value in values(_IN_CODE) if not _IDENTIFIER.fullmatch(value)}
        found = set[str]()
    placed = (value for value in values(_IN_PLACE) if not _PLACEHOLDER.fullmatch(value))
    return {*found, *placed, *filter(_RANDOM.fullmatch, named | values(_BEARER))}


def values_in(text: str) -> set[str]:
    """All that a program may print of a secret file: its lines, its values and its fields."""
    lines = [line.strip() for line in text.replace("\\n", "\n").splitlines()]
    found = {*lines, *(value for _, value in _pairs(text)), *_URL_PASSWORD.findall(text)}
    for line in lines:
        found.add(re.split(r"[=:]", line, maxsplit=1)[-1].strip("\"', "))
        if "=" not in line and not line.startswith("#"):
            found.add(re.split(r"[\s:,]", line)[-1].strip("\"'"))
    telling = (value for value in found if len(value) >= _SHORTEST and re.search(r"[^\W_]", value))
    return {value for value in telling if not _SETTING.fullmatch(value)}


def spellings(value: str) -> set[str]:
    """A value as it is, and in each way that a program might escape it."""
    escaped = repr(value)[1:-1], json.dumps(value)[1:-1], quote(value, safe="", errors="replace")
    return {value, *escaped}


def masked(text: str, values: Iterable[str]) -> str:
    return covered(text, spans_of(text, values))


def spans_of(text: str, values: Iterable[str]) -> list[Span]:
    return [
        match.span()
        for value in values
        if value in text
        # A plain word is masked only where it stands alone.
        for edge in [r"\b" if value.isalpha() and len(value) < 12 else ""]
        for match in re.finditer(f"{edge}{re.escape(value)}{edge}", text)
    ]


def covered(text: str, spans: Iterable[Span]) -> str:
    """Mask spans of a text. Each line gets its own mask, so that the lines keep their numbers."""
    pieces, done = list[str](), 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            pieces += [text[done:start], re.sub(r"[^\r\n]+", MASK, text[start:end])]
        elif end > done:
            pieces.append("\n" * text.count("\n", done, end))
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _abbreviated(text: str, values: str) -> Iterator[Span]:
    """The stretches next to an ellipsis that are part of one of the values, which are joined."""
    for match in _ELLIPSIS.finditer(text):
        start, end = match.span()
        before = _BREAK.split(text[max(0, start - 200) : start])[-1]
        after = _BREAK.split(text[end : end + 200])[0]
        for size in range(len(before), _SHORTEST - 1, -1):
            if before[-size:] in values:
                yield start - size, start
                break
        for size in range(len(after), _SHORTEST - 1, -1):
            if after[:size] in values:
                yield end, end + size
                break


def without_abbreviations(text: str, values: Iterable[str]) -> str:
    return covered(text, _abbreviated(text, "\n".join(values)))
