"""Reads what people add to a PDF's page: the values of fields, typed text, stamps and comments."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from .layout import Run
from .pdf_text import Box, turned

_SIZE = 10.0
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


class Entry(NamedTuple):
    """Text that has a place on the page, but is no part of the page's own content."""

    text: str
    box: Box
    name: str = ""  # of a field


class Additions(NamedTuple):
    entries: list[Entry]
    comments: list[str]
    is_drawn: bool  # whether some of them can only be seen, such as handwriting


def additions_to(page: pdfium.PdfPage) -> Additions:
    entries, comments, is_drawn = list[Entry](), list[str](), False
    for own in _annotations(page):
        kind, rectangle = raw.FPDFAnnot_GetSubtype(own), raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(own, rectangle)
        left, right = sorted((rectangle.left, rectangle.right))
        bottom, top = sorted((rectangle.bottom, rectangle.top))
        box, text = (left, bottom, right, top), _value(own, b"Contents")
        if kind == raw.FPDF_ANNOT_WIDGET:
            text, name = _field(page.formenv, own)
            entries.append(Entry(text, box, name))
        elif kind == raw.FPDF_ANNOT_FREETEXT:
            entries.append(Entry(text, box))
            is_drawn |= not text and raw.FPDFAnnot_GetObjectCount(own) > 0
        elif kind in (raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_STAMP) and not text:
            is_drawn = True
        elif text and kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            comments.append(f"[{'Stamp' if kind == raw.FPDF_ANNOT_STAMP else 'Comment'}] {text}")
    return Additions([entry for entry in entries if entry.text], comments, is_drawn)


def placed(entry: Entry, printed: Sequence[Run], direction: int) -> Iterator[Run]:
    """The entry's lines, the first on the line of its label. With no label, it has its name."""
    left, bottom, right, top = turned(entry.box, direction)
    lines = [line.strip() for line in entry.text.splitlines() if line.strip()]
    y = top - _SIZE if len(lines) > 1 else (bottom + top) / 2 - _SIZE / 3
    beside = [run for run in printed if bottom - run.size / 2 <= run.y <= top - run.size / 3]
    if beside:
        y = min(beside, key=lambda run: _gap(run, left, right) + 20 * abs(run.y - y)).y
    elif entry.name and not any(
        bottom - 2 * run.size < run.y < top + 2 * run.size and not _gap(run, left, right)
        for run in printed
    ):
        lines[0] = f"{entry.name}: {lines[0]}"
    for number, line in enumerate(lines):
        end = min(right, left + len(line) * _SIZE / 2)
        # A form is read across, so its values count as drawn right after their labels.
        labels = (run for run in beside if run.left <= left)
        order = max(labels, key=lambda run: run.left, default=Run("", 0, 0, 0, 0, -2)).order + 1
        yield Run(line, left, end, y - number * 1.1 * _SIZE, _SIZE, order)


def _gap(run: Run, left: float, right: float) -> float:
    return max(0, left - run.right, run.left - right)


def _annotations(page: pdfium.PdfPage) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if own := raw.FPDFPage_GetAnnot(page, index):
            try:
                if not raw.FPDFAnnot_GetFlags(own) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                    yield own
            finally:
                raw.FPDFPage_CloseAnnot(own)


def _field(form: Any, widget: Any) -> tuple[str, str]:
    """What a field shows, and its name."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind < 0:  # merging PDFs often keeps the fields and loses the form that lists them
        if state := _value(widget, b"AS"):
            return "☐" if state == "Off" else "☒", _value(widget, b"T")
        return _value(widget, b"V"), _value(widget, b"T")
    name = _string(partial(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget))
    name = name or _string(partial(raw.FPDFAnnot_GetFormFieldName, form, widget))
    value = _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, widget))
    if kind in _BOXES:
        is_set = kind == raw.FPDF_FORMFIELD_CHECKBOX and _value(widget, b"V") not in ("", "Off")
        return "☒" if raw.FPDFAnnot_IsChecked(form, widget) or is_set else "☐", name
    if kind in _CHOICES:
        chosen = (
            _string(partial(raw.FPDFAnnot_GetOptionLabel, form, widget, index))
            for index in range(raw.FPDFAnnot_GetOptionCount(form, widget))
            if raw.FPDFAnnot_IsOptionSelected(form, widget, index)
        )
        return ", ".join(chosen) or value, name
    if kind == raw.FPDF_FORMFIELD_SIGNATURE:
        return "[Signed]" if raw.FPDFAnnot_HasKey(widget, b"V") else "", name
    return "" if kind == raw.FPDF_FORMFIELD_PUSHBUTTON else value, name


def _value(annotation: Any, key: bytes) -> str:
    return _string(partial(raw.FPDFAnnot_GetStringValue, annotation, key))


def _string(get: Callable[[Any, int], int]) -> str:
    """Call one of PDFium's functions that fill a buffer with UTF-16, once to learn its size."""
    buffer = ctypes.create_string_buffer(size := get(None, 0))
    get(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return (
        buffer.raw.decode("utf-16-le", "replace")
        .replace("\0", "")
        .replace("\r\n", "\n")
        .replace("\r", "\n")
        .strip()
    )
