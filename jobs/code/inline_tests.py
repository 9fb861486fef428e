"""Finds the tests that stand inside a source file, so that a patch can be held to keeping them."""

import re
from collections.abc import Iterator

_SCRIPT = re.compile(r"\.([cm]?[jt]sx?|vue|svelte)$")
_RUST_TEXT = re.compile(
    r"""//[^\n]*|/\*|\b[bc]?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^'\n]*|[^'\\\n])'""", re.DOTALL
)
_SCRIPT_TEXT = re.compile(
    r"""//[^\n]*|/\*.*?\*/|`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|(?<=[(,=:]) */(?![*/])(?:\\.|[^/\\\n])+/",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"#\s*!?\s*\[")
_TEST_ATTRIBUTE = re.compile(r"\[\s*(\w+::)*(\w*test|test_\w+|bench|quickcheck)\s*[\](]")
_TEST_CONDITION = re.compile(r"\bcfg(_attr)?\s*\(.*\b(doc)?test\b", re.DOTALL)
_ONLY_AFFECTS = re.compile(r"\bcfg_attr\b|\bnot\s*\(\s*test\b")
_ITEM = re.compile(
    r"\s*(pub\b\s*(\(.*?\))?\s*)?(fn|mod|impl|struct|enum|trait|type|async|unsafe)\b"
)
_DOC_LINES = re.compile(r"(?:^[ \t]*//[/!].*\n?)+|/\*[*!](?s:.*?)\*/", re.MULTILINE)
_DOC_MARK = re.compile(r"^[ \t]*(?://[/!]|/\*[*!]|\*(?!/)) ?", re.MULTILINE)
_FENCED = re.compile(r"^ *(```+|~~~+)(.*)\n(?s:.*?)(?:^ *\1|\Z)", re.MULTILINE)
_RUN_BY_RUSTDOC = re.compile(r"^\s*$|rust|should_panic|no_run|compile_fail|edition")
_INDENTED = re.compile(r"(?<=\n\n)(?: {4}.*\n?)+")
_DOCSTRING = re.compile(r"(\"\"\"|''')(.*?)\1", re.DOTALL)
_EXAMPLE = re.compile(r"^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", re.MULTILINE)


def inline_tests(path: str, text: str, *, has_doctests: bool) -> list[str]:
    """The text of each test in a file, in no order and without its indentation.

    `has_doctests` says whether the examples in a Python file or a document are run.
    """
    text, found = text.replace("\r\n", "\n"), list[str]()
    if path.endswith(".rs"):
        found += _rust_items(text)
        for comment in _DOC_LINES.findall(text):
            found += _rust_examples(_DOC_MARK.sub("", comment))
    elif _SCRIPT.search(path):
        found += _vitest_blocks(text)
    elif has_doctests and path.endswith(".py"):
        found += [own for _, doc in _DOCSTRING.findall(text) for own in _EXAMPLE.findall(doc)]
    elif has_doctests:
        found += [*_EXAMPLE.findall(text), *(_rust_examples(text) if path.endswith(".md") else ())]
    return sorted("\n".join(line.strip() for line in test.strip().split("\n")) for test in found)


def rust_modules(text: str) -> dict[str, str]:
    """Each `mod NAME;` of a Rust file, with the attributes that can turn it off or elsewhere."""
    code = _blanked(text, _RUST_TEXT)
    found = re.finditer(r"((?:#\[[^\]]*\]\s*)*)(?:pub\b[^;{}]*?)?\bmod\s+(\w+)\s*;", code)
    return {
        own[2]: "".join(re.findall(r"#\[\s*(?:cfg|path).*", text[slice(*own.span(1))]))
        for own in found
    }


def _blanked(text: str, pattern: re.Pattern[str]) -> str:
    """The text with spaces for its comments and strings, whose brackets do not count."""
    parts, at = [], 0
    while found := pattern.search(text, at):
        end = found.end()
        if found[0] == "/*":  # Rust's comments nest
            depth, end = 1, len(text)
            for mark in re.compile(r"/\*|\*/").finditer(text, found.end()):
                if not (depth := depth + (1 if mark[0] == "/*" else -1)):
                    end = mark.end()
                    break
        parts += [text[at : found.start()], " " * (end - found.start())]
        at = end
    return "".join([*parts, text[at:]])


def _end(code: str, start: int, endings: str) -> int:
    """Just past the first of the endings that lies in no bracket opened since `start`."""
    depth = 0
    for mark in re.compile(r"[][(){};,]").finditer(code, start):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0:
            return mark.start()
        if depth == 0 and mark[0] in endings:
            return mark.end()
    return len(code)


def _surroundings(code: str, at: int) -> str:
    """The heads of the blocks around a place, since a new one could turn a test off."""
    heads, start = list[str](), 0
    for mark in re.finditer(r"[][(){};]", code[:at]):
        if mark[0] in "([{":
            heads.append(" ".join(code[start : mark.end()].split()))
        elif mark[0] != ";":
            del heads[-1:]
        start = mark.end() if mark[0] in "{};" else start
    return "".join(f"{head}\n" for head in heads)


def _rust_items(text: str) -> Iterator[str]:
    code, at = _blanked(text, _RUST_TEXT), 0
    yield from re.findall(r"\bcfg!\s*\([^;{]*?\btest\b", code)
    while first := _ATTRIBUTE.search(code, at):
        attributes, following = list[str](), first
        while following and not (attributes and code[at : following.start()].strip()):
            at = _end(code, following.start(), "]")
            attributes.append(code[following.start() : at])
            following = _ATTRIBUTE.search(code, at)
        conditions = [own for own in attributes if _TEST_CONDITION.search(own)]
        tests = [own for own in conditions if not _ONLY_AFFECTS.search(own)]
        tests += filter(_TEST_ATTRIBUTE.search, attributes)
        if any("!" in own.partition("[")[0] for own in tests):  # it is about all that follows
            at = _end(code, at, "")
        elif tests:
            at = _end(code, at, ";}" if _ITEM.match(code, at) else ";},")
        if tests:
            yield _surroundings(code, first.start()) + text[first.start() : at]
        else:
            yield from conditions
            yield from (own for own in attributes if re.match(r"#\s*!\s*\[\s*cfg\s*\(", own))
            yield from re.findall(r"doc\s*=\s*include_str!.*", text[first.start() : at])


def _rust_examples(markdown: str) -> list[str]:
    fenced = [own[0] for own in _FENCED.finditer(markdown) if _RUN_BY_RUSTDOC.search(own[2])]
    return fenced + _INDENTED.findall(_FENCED.sub("", markdown))


def _vitest_blocks(text: str) -> Iterator[str]:
    code, end = _blanked(text, _SCRIPT_TEXT), 0
    for found in re.finditer(r"\bimport\s*\.\s*meta\s*\.\s*vitest\b", code):
        if found.start() >= end:
            start = code.rfind("\n", 0, found.start()) + 1
            start += len(code[start:]) - len(code[start:].lstrip())
            # Outside an `if`, nothing tells where the tests end.
            end = _end(code, start, ";}") if code.startswith("if", start) else len(code)
            yield _surroundings(code, start) + text[start:end]
