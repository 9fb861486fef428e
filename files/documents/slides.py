"""Reads a PowerPoint file. Each slide is a page, with its speaker's notes."""

from xml.etree.ElementTree import Element

from ...state.errors import InputError
from .office import Drawings, Package, shown_children
from .pictures import without_pictures
from .reading import Content, Reading, paged, require_few_pages
from .tables import table_text, tidy

_SHAPES = ("sp", "pic", "grpSp", "graphicFrame", "AlternateContent")


def read_slides(package: Package, reading: Reading) -> Content:
    links = [slide.get("rId") for slide in package.root.iterfind("sldIdLst/sldId")]
    require_few_pages(len(links))
    reader = _Reader(package, reading)
    content = paged(reader.slide(package.target(package.main, link) or "") for link in links)
    if reader.has_pictures and not reader.has_text and not reading.media:
        raise InputError("it holds only pictures that cannot be read; save it as a PDF")
    return content


class _Reader:
    def __init__(self, package: Package, reading: Reading) -> None:
        self._package, self._drawings = package, Drawings(package, reading)
        self._description: str | None = None  # of the shape at hand
        self.has_text = self.has_pictures = False

    def slide(self, part: str) -> str:
        slide = self._package.xml(part)
        text = "".join(self._text(tree, part) for tree in slide.iterfind("cSld/spTree"))
        if not text.strip():  # an exported slide may be nothing but its background
            text = "".join(self._text(own, part) for own in slide.iterfind("cSld/bg"))
        self.has_text |= bool(without_pictures(text).strip())
        self.has_pictures |= text != without_pictures(text)
        text = self._drawings.pictures.settled(text, required=False)
        for own in self._package.related(part, "notesSlide"):
            shapes = self._package.xml(own).iter("sp")
            bodies = (shape for shape in shapes if _placeholder(shape) in ("body", None))
            if notes := without_pictures("".join(self._text(s, own) for s in bodies)).strip():
                self.has_text, text = True, f"{text}\n\n[Notes] {notes}"
        is_hidden = slide.get("show") in ("0", "false") and text.strip()
        return tidy(f"[Hidden slide]\n{text}" if is_hidden else text)

    def _text(self, element: Element, part: str) -> str:
        tag, children = element.tag, shown_children(element)
        if tag == "t":
            return element.text or ""
        if tag == "br":
            return "\n"
        # The pictures in these are bullets and the fills of shapes.
        if tag in ("pPr", "lstStyle", "spPr", "tcPr") or _placeholder(element) == "sldNum":
            return ""
        if tag == "tbl":
            # A merged cell keeps an element for each place that it covers.
            rows = (row.iterfind("tc") for row in element.iterfind("tr"))
            return table_text([[self._text(cell, part) for cell in row] for row in rows])
        if tag in Drawings.TAGS:
            return self._drawings.text(element, part, self._description)
        if tag == "cNvPr":
            self._description = element.get("descr")
        if tag in ("spTree", "grpSp"):
            children = sorted((child for child in children if child.tag in _SHAPES), key=_place)
        inner = "".join([self._text(child, part) for child in children])
        return f"{inner}\n" if inner and (tag == "p" or tag in _SHAPES) else inner


def _placeholder(shape: Element) -> str | None:
    found = shape.find("nvSpPr/nvPr/ph") if shape.tag == "sp" else None
    return None if found is None else found.get("type", "body")


def _place(shape: Element) -> tuple[bool, int, int]:
    """Reading order: the title, then from the top down and from left to right."""
    is_title = _placeholder(shape) in ("title", "ctrTitle")
    offset = shape.find(".//xfrm/off")  # a placeholder may take its place from the layout
    x, y = (0 if offset is None else round(float(offset.get(key, 0))) for key in "xy")
    return not is_title, round(y / 180_000), x  # in steps of 5 mm
