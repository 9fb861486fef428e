"""Reads a web page as a browser shows it with scripts off. Nothing is fetched."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...state.errors import InputError
from .pictures import Pictures, without_pictures
from .reading import Content, Reading
from .tables import require_few_cells, span_of, table_text, tidy
from .text import decoded

MOST_TAGS = 1_000_000

_NOT_SHOWN = {"script", "style", "template", "iframe", "noembed", "noframes", "datalist", "rp"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "title", "hr"}
_BLOCKS = {
    *("address", "article", "aside", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "legend", "li", "main"),
    *("nav", "ol", "section", "summary", "text", "ul"),
}
# These would otherwise change a number, as in 10² or a price that is struck out.
_MARKS = {"sup": ("^", ""), "del": ("~~", "~~"), "s": ("~~", "~~"), "strike": ("~~", "~~")}
_HIDDEN = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
_SPACE = re.compile(r"[ \t\n\r\f]+")


def read_html(data: bytes, reading: Reading) -> Content:
    text = html_text(decoded(data, reading), reading, {})
    if not text:
        raise InputError("it has no text, unless a script or a link loads it; print it to a PDF")
    return Content(text)


def html_text(source: str, reading: Reading, parts: Mapping[str, Callable[[], bytes]]) -> str:
    """`parts` loads the pictures that an e-mail holds, by their addresses."""
    if source.count("<") - source.count("</") > MOST_TAGS:
        raise InputError(f"it has over {MOST_TAGS:,} HTML elements; split it")
    reader, images = _Reader(Pictures(reading), parts), len(reading.media)
    page = LexborHTMLParser(source)
    marked = reader.text(page.root) if page.root else ""
    text = tidy(reader.pictures.settled(marked))
    if not without_pictures(marked).strip() and len(reading.media) == images:
        return ""
    title = page.css_first("head > title")
    heading = " ".join(title.text().split()) if title else ""
    return text if text.startswith(heading) else f"{heading}\n\n{text}"


class _Lines:
    """Gathers text, and collapses white space as a browser does."""

    def __init__(self) -> None:
        self._parts, self._breaks, self._space = list[str](), 0, False

    def words(self, text: str) -> None:
        text = _SPACE.sub(" ", text)
        self._space |= text.startswith(" ")
        self.verbatim(text.strip(" "))
        self._space |= text.endswith(" ")

    def verbatim(self, text: str) -> None:
        if text:
            if self._parts and not self._parts[-1].endswith("\n"):
                self._parts.append("\n" * self._breaks or " " * self._space)
            self._parts.append(text.replace("\xa0", " ").replace("\xad", ""))
            self._breaks, self._space = 0, False

    def end(self, breaks: int) -> None:
        self._breaks = max(self._breaks, breaks)

    def __str__(self) -> str:
        return "".join(self._parts)


class _Reader:
    def __init__(self, pictures: Pictures, parts: Mapping[str, Callable[[], bytes]]) -> None:
        self.pictures, self._parts = pictures, parts

    def text(self, root: LexborNode) -> str:
        lines = _Lines()
        # No recursion, since unclosed tags can nest a page thousands deep.
        stack = [self._visit(root, lines)]
        while stack:
            if (node := next(stack[-1], None)) is None:
                stack.pop()
            elif node.is_text_node:
                lines.words(node.text_content or "")
            elif node.is_element_node and _is_shown(node):
                stack.append(self._visit(node, lines))
        return str(lines)

    def _visit(self, node: LexborNode, lines: _Lines) -> Iterator[LexborNode]:
        """Write an element, and yield the children that are to be written within it."""
        tag = node.tag or ""
        breaks = 2 if tag in _PARAGRAPHS or tag == "table" else int(tag in _BLOCKS)
        lines.end(breaks)
        if tag == "br":
            lines.verbatim("\n")
        elif tag == "table":
            lines.verbatim(self._table(node))
        elif tag in ("pre", "textarea"):
            for own in node.css("br"):
                own.replace_with("\n")
            lines.verbatim(node.text().strip("\n"))
        elif tag in ("img", "input", "select"):
            lines.words(f" {self._picture(node) if tag == 'img' else _field(node)} ")
        elif tag in ("ol", "ul"):
            start = node.attributes.get("start") or ""
            number = int(start[:9]) if start.isdecimal() else 1
            for child in node.iter(include_text=True):
                if child.tag == "li" and _is_shown(child):
                    lines.end(1)
                    lines.words(f"{number}. " if tag == "ol" else "• ")
                    yield from child.iter(include_text=True)
                    number += 1
                else:
                    yield child
        else:
            before, after = _MARKS.get(tag, ("", ""))
            lines.verbatim(before if tag != "sup" or node.text()[:1].isdigit() else "")
            yield from node.iter(include_text=True)
            lines.verbatim(after)
        lines.end(breaks)

    def _table(self, table: LexborNode) -> str:
        sections = [*filter(_is_shown, table.iter())]
        captions = [self.text(own) for own in sections if own.tag == "caption"]
        rows, count = list[list[str]](), 0
        for section in sorted(sections, key=lambda own: own.tag == "tfoot"):
            covered = dict[int, int]()  # for each column, the last row that a cell above reaches
            for row in (own for own in section.iter() if own.tag == "tr" and _is_shown(own)):
                cells = list[str]()
                for cell in filter(_is_shown, row.iter()):
                    while covered.get(len(cells), -1) >= len(rows):
                        cells.append("")
                    across, down = (span_of(cell.attributes.get(k)) for k in ("colspan", "rowspan"))
                    columns = range(len(cells), len(cells) + across)
                    covered.update(dict.fromkeys(columns, len(rows) + down - 1))
                    cells += [self.text(cell), *[""] * (across - 1)]
                    require_few_cells(count + len(cells))
                rows.append(cells)
                count += len(cells)
        return "\n".join([*captions, table_text(rows)])

    def _picture(self, node: LexborNode) -> str:
        source, description = (node.attributes.get(key) or "" for key in ("src", "alt"))
        if load := self._parts.get(unquote(source)):
            return self.pictures.place(load, description)
        kind, _, encoded = source.partition(";base64,")
        if kind.startswith("data:image/") and "svg" not in kind:
            return self.pictures.place(partial(base64.b64decode, unquote(encoded)), description)
        return self.pictures.place(None, description) if description.strip() else ""


def _is_shown(node: LexborNode) -> bool:
    if not node.is_element_node or node.tag in _NOT_SHOWN or node.tag == "head":
        return False
    attributes = node.attributes
    return "hidden" not in attributes and not _HIDDEN.search(attributes.get("style") or "")


def _field(node: LexborNode) -> str:
    """What a form's field shows."""
    if node.tag == "select":
        chosen = node.css("option[selected]") or node.css("option")[:1]
        return ", ".join(option.text() for option in chosen)
    kind = (node.attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return "☒" if "checked" in node.attributes else "☐"
    return "" if kind in ("hidden", "password") else node.attributes.get("value") or ""
