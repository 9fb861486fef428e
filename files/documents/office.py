"""Opens the ZIP archive of a Word or PowerPoint file, and reads the drawings that both can hold."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from ...state.errors import InputError
from .pictures import Pictures
from .reading import MAX_FILE_BYTES, Reading
from .tables import table_text

MAX_UNPACKED = 500 << 20
# A parsed tree takes many times the memory of its XML, and most of all if its tags are short.
MAX_XML = 64 << 20
MOST_TAGS = 3_000_000


class Package:
    """The parts of an Office file. Names of tags and attributes lose their namespaces."""

    def __init__(self, data: bytes) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        except zipfile.BadZipFile:
            raise InputError("it is damaged or cut short; get another copy") from None
        self._parts = {own.filename.lower(): own for own in self._archive.infolist()}
        if sum(part.file_size for part in self._parts.values()) > MAX_UNPACKED:
            raise _too_large(f"{MAX_UNPACKED >> 20} MB")
        self._xml = self._tags = 0
        self._links = dict[str, dict[str, tuple[str, str]]]()
        self.main = next(self.related("", "officeDocument"), "")
        self.root = self.xml(self.main) if self.main else Element("")
        self.kind = self.root.tag

    def read(self, name: str) -> bytes:
        if (part := self._parts.get(name.lower())) is None:
            raise InputError(f"it is damaged, and lacks its part {name}; get another copy")
        if part.file_size > MAX_FILE_BYTES:
            raise _too_large(f"{MAX_FILE_BYTES >> 20} MB in one part")
        # Office uses no other method, and zipfile sets no bound on what the others unpack.
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("it is not packed as Office packs its files; save it again")
        with self._archive.open(part) as file:
            return file.read(part.file_size)  # the stated size may be a lie

    def xml(self, name: str) -> Element:
        if part := self._parts.get(name.lower()):
            self._xml += part.file_size
        if self._xml > MAX_XML:
            raise _too_large(f"{MAX_XML >> 20} MB of XML")
        data = self.read(name)
        self._tags += data.count(b"<") - data.count(b"</")
        if self._tags > MOST_TAGS:
            raise _too_large(f"{MOST_TAGS:,} XML elements")
        root = ElementTree.fromstring(data, forbid_dtd=True)
        names = _LocalNames()
        for element in root.iter():
            element.tag = names[element.tag]
            if attributes := element.items():
                element.attrib = {names[key]: value for key, value in attributes}
        return root

    def related(self, part: str, kind: str) -> Iterator[str]:
        """The parts of a kind, such as "header", that a part refers to."""
        return (name for own, name in self._links_of(part).values() if own == kind)

    def target(self, part: str, link: str | None) -> str | None:
        """The part that a relationship's id stands for, or None if that is outside the file."""
        return self._links_of(part).get(link or "", (None, None))[1]

    def _links_of(self, part: str) -> dict[str, tuple[str, str]]:
        if part not in self._links:
            folder, name = posixpath.split(part)
            path = posixpath.join(folder, "_rels", f"{name}.rels")
            self._links[part] = {
                link.attrib["Id"]: (
                    posixpath.basename(link.attrib["Type"]),
                    posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/"),
                )
                for link in (self.xml(path) if path.lower() in self._parts else ())
                if link.get("TargetMode") != "External" and (target := link.get("Target"))
            }
        return self._links[part]


class _LocalNames(dict[str, str]):
    def __missing__(self, name: str) -> str:
        space, _, local = name.rpartition("}")
        # A slide has both `id` and `r:id`.
        self[name] = "rId" if local == "id" and space.endswith("/relationships") else local
        return self[name]


class Drawings:
    """Reads the pictures, charts and diagrams of a package."""

    TAGS = ("blip", "imagedata", "chart", "relIds", "OLEObject", "oleObj", "altChunk")

    def __init__(self, package: Package, reading: Reading) -> None:
        self._package, self._reading = package, reading
        self.pictures = Pictures(reading)

    def text(self, element: Element, part: str, description: str | None) -> str:
        """The text for an element whose tag is one of `TAGS`."""
        link = element.get("embed") or element.get("dm") or element.get("rId")
        target = self._package.target(part, link)
        if element.tag in ("blip", "imagedata"):
            load = partial(self._package.read, target) if target else _linked
            return self.pictures.place(load, description) if link or element.get("link") else ""
        if target and element.tag == "chart":
            return f"\n{_chart_text(self._package.xml(target))}\n"
        if target and element.tag == "relIds":
            return f"\n{_paragraphs(self._package.xml(target))}\n"
        self._reading.note("an embedded file is not read")
        return "[An embedded file is not read.]"


def shown_children(element: Element) -> list[Element]:
    """An element's children. Content that is stored in several forms counts once."""
    return list(element)[:1] if element.tag == "AlternateContent" else list(element)


def value_of(element: Element | None, path: str) -> str | None:
    """The attribute `val` of a descendant, in which Office keeps most settings."""
    found = None if element is None else element.find(path)
    return None if found is None else found.get("val", "true")


def _paragraphs(root: Element) -> str:
    lines = ("".join(run.text or "" for run in own.iter("t")) for own in root.iter("p"))
    return "\n".join(filter(None, lines))


def _chart_text(chart: Element) -> str:
    """A chart's titles, and the values that it shows as a table."""
    rows = list[list[str]]()
    heading = None
    for series in chart.iter("ser"):
        labels, values = (
            {point.get("idx"): point.findtext("v", "") for point in series.iterfind(f"{tag}//pt")}
            for tag in (("cat", "val") if series.find("yVal") is None else ("xVal", "yVal"))
        )
        places = list(labels | values)
        if heading != (heading := ["", *(labels.get(place, "") for place in places)]):
            rows.append(heading)
        rows.append([series.findtext("tx//v", ""), *(values.get(place, "") for place in places)])
    return "\n".join(filter(None, ["[Chart]", _paragraphs(chart), table_text(rows)]))


def _linked() -> bytes:
    raise InputError("the picture is only linked to; embed it")


def _too_large(limit: str) -> InputError:
    return InputError(f"it unpacks to over {limit}, which is too large; split it")
