"""Reads a Word file as it looks with all tracked changes accepted."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ...state.errors import InputError
from .numbering import Numbering
from .office import Drawings, Package, shown_children, value_of
from .pictures import without_pictures
from .reading import Content, Reading
from .symbols import symbol
from .tables import require_few_cells, span_of, table_text, tidy

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOT_SHOWN = ("del", "moveFrom", "pPr", "rPr", "sdtPr", "sectPr", "tblPr", "trPr", "tcPr", "rt")
_NOTES = ("footnote", "endnote", "comment")
_ON = ("true", "1", "on")


def read_word(package: Package, reading: Reading) -> Content:
    reader = _Reader(package, reading)
    headers = reader.margins("header")
    body = reader.drawings.pictures.settled(reader.text(package.root, package.main))
    if package.root.find("body/altChunk") is not None:
        raise InputError("Word has yet to convert some of its text; open it, and save it again")
    if any(package.root.find(f".//{tag}") is not None for tag in ("ins", "del")):
        reading.note("tracked changes are read as accepted")
    parts = [*headers, body, *reader.notes(), *reader.margins("footer")]
    return Content(tidy("\n\n".join(parts)))


class _Reader:
    def __init__(self, package: Package, reading: Reading) -> None:
        self._package, self._numbering = package, Numbering(package)
        self.drawings = Drawings(package, reading)
        self._description: str | None = None  # of the drawing at hand
        self._numbers = {kind: dict[str | None, int]() for kind in _NOTES}

    def margins(self, kind: str) -> list[str]:
        """The distinct headers or footers. Their pictures are logos."""
        links = (own.get("rId") for own in self._package.root.iter(f"{kind}Reference"))
        parts = dict.fromkeys(self._package.target(self._package.main, link) for link in links)
        texts = (self.text(self._package.xml(part), part) for part in parts if part)
        return list(dict.fromkeys(without_pictures(text).strip() for text in texts))

    def notes(self) -> Iterator[str]:
        """The footnotes, endnotes and comments that the text refers to."""
        for kind, numbers in self._numbers.items():
            for part in self._package.related(self._package.main, f"{kind}s") if numbers else ():
                notes = {note.get("id"): note for note in self._package.xml(part)}
                for key, number in list(numbers.items()):
                    if key in notes:
                        text = without_pictures(self.text(notes[key], part)).strip()
                        yield f"[{kind} {number}] {text}"

    def text(self, element: Element, part: str) -> str:
        tag = element.tag
        if tag == "t":
            return element.text or ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag in _NOT_SHOWN or _is_hidden(element):
            return ""
        if tag == "tbl":
            return f"\n{self._table(element, part)}\n\n"
        if tag in Drawings.TAGS:
            return self.drawings.text(element, part, self._description)
        if tag.endswith("Reference") and (kind := tag.removesuffix("Reference")) in _NOTES:
            numbers = self._numbers[kind]
            return f"[{kind} {numbers.setdefault(element.get('id'), len(numbers) + 1)}]"
        if tag == "sym":
            return symbol(int(element.get("char", "0"), 16) | 0xF000)
        if tag == "ffData":
            return _form_field(element)
        if tag == "textpath":  # WordArt, such as a watermark
            return element.get("string", "")
        if tag in ("docPr", "shape"):
            self._description = element.get("descr") or element.get("alt")
        # Word shows no paragraph mark that a tracked change has deleted.
        is_paragraph = tag == "p" and element.find("pPr/rPr/del") is None
        label = self._numbering.label(element) if is_paragraph else ""
        inner = "".join([self.text(child, part) for child in shown_children(element)])
        if is_paragraph:
            return f"{label}{inner}\n"
        return f"\n{inner}" if tag == "txbxContent" else inner

    def _table(self, table: Element, part: str) -> str:
        rows, count = list[list[str]](), 0
        for row in _within(table, "tr"):
            if row.find("trPr/del") is not None:
                continue
            before = value_of(row, "trPr/gridBefore")
            cells = [""] * (span_of(before) if before and before != "0" else 0)
            for cell in _within(row, "tc"):
                span = span_of(value_of(cell, "tcPr/gridSpan"))
                cells += [self.text(cell, part), *[""] * (span - 1)]
                require_few_cells(count + len(cells))
            rows.append(cells)
            count += len(cells)
        return table_text(rows)


def _within(element: Element, tag: str) -> Iterator[Element]:
    """A table's rows or a row's cells, which content controls may wrap."""
    for child in element:
        if child.tag == tag:
            yield child
        elif child.tag in ("sdt", "sdtContent", "customXml"):
            yield from _within(child, tag)


def _is_hidden(element: Element) -> bool:
    """Whether it is hidden text, or the prompt of a content control that nobody has filled in."""
    if element.tag == "sdt":
        return value_of(element, "sdtPr/showingPlcHdr") in _ON
    return element.tag == "r" and value_of(element.find("rPr"), "vanish") in _ON


def _form_field(field: Element) -> str:
    """The state of a check box or a drop-down list. A text field's value is ordinary text."""
    if (box := field.find("checkBox")) is not None:
        return "☒" if (value_of(box, "checked") or value_of(box, "default")) in _ON else "☐"
    entries = [entry.get("val", "") for entry in field.iterfind("ddList/listEntry")]
    chosen = int(value_of(field, "ddList/result") or value_of(field, "ddList/default") or 0)
    return entries[chosen] if chosen < len(entries) else ""
