"""Computes the numbers of a Word file's clauses and list items, which the file does not store."""

import re
from xml.etree.ElementTree import Element

from .office import Package, value_of

_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_LEVELS = 9


class Numbering:
    def __init__(self, package: Package) -> None:
        def by(kind: str, tag: str, key: str) -> dict[str | None, Element]:
            roots = (package.xml(part) for part in package.related(package.main, kind))
            return {own.get(key): own for root in roots for own in root.iterfind(tag)}

        self._styles = by("styles", "style", "styleId")
        self._lists = by("numbering", "num", "numId")
        self._definitions = by("numbering", "abstractNum", "abstractNumId")
        # Lists that share a definition count on from each other, unless one sets a new start.
        self._counts = dict[str | None, dict[int, int]]()
        self._begun = set[tuple[str | None, int]]()

    def label(self, paragraph: Element) -> str:
        """The next label of the paragraph's list, such as "4.2 ", or "" if it is in none."""
        list_id = self._setting(paragraph, "numId")
        if (own := self._lists.get(list_id)) is None:
            return ""
        depth = min(int(self._setting(paragraph, "ilvl") or 0), _LEVELS - 1)
        if (level := self._level(own, depth)) is None:
            return ""
        if value_of(level, "numFmt") == "bullet":
            return "  " * depth + "• "
        counts = self._counts.setdefault(value_of(own, "abstractNumId"), {})
        restart = value_of(own, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts.get(depth, self._start(own, depth) - 1) + 1
        self._begun.add((list_id, depth))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def number(mark: re.Match[str]) -> str:
            at = int(mark[1]) - 1
            form = None if value_of(level, "isLgl") else value_of(self._level(own, at), "numFmt")
            return _written(counts.setdefault(at, self._start(own, at)), form)

        label = re.sub(r"%([1-9])", number, (value_of(level, "lvlText") or "")[:100])
        return f"{label} " if label else ""

    def _setting(self, paragraph: Element, name: str) -> str | None:
        """A setting of the paragraph, or else of its style or the styles that this is based on."""
        holder, style = paragraph, value_of(paragraph, "pPr/pStyle")
        for _ in range(20):  # styles may refer to each other in a circle
            if (value := value_of(holder, f"pPr/numPr/{name}")) is not None:
                return value
            if style is None or (holder := self._styles.get(style)) is None:
                return None
            style = value_of(holder, "basedOn")
        return None

    def _level(self, own: Element, depth: int) -> Element | None:
        if (level := own.find(f"lvlOverride[@ilvl='{depth}']/lvl")) is not None:
            return level
        definition = self._definitions.get(value_of(own, "abstractNumId"))
        if style := value_of(definition, "numStyleLink"):
            linked = self._lists.get(value_of(self._styles.get(style), "pPr/numPr/numId"))
            definition = self._definitions.get(value_of(linked, "abstractNumId"))
        return None if definition is None else definition.find(f"lvl[@ilvl='{depth}']")

    def _start(self, own: Element, depth: int) -> int:
        return int(value_of(self._level(own, depth), "start") or 0)


def _written(number: int, form: str | None) -> str:
    text = f"{number:02}" if form == "decimalZero" else str(number)
    if form in ("lowerLetter", "upperLetter") and 0 < number < 4000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form in ("lowerRoman", "upperRoman") and 0 < number < 4000:
        text = ""
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if form in ("upperLetter", "upperRoman") else text
