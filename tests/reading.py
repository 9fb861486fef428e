"""Writes a file of rows, and reads it as a job would."""

from pathlib import Path

from openpyxl import Workbook

from tachava.files.cells import value_of
from tachava.files.source import source_of
from tachava.files.table import Needs, Table
from tachava.jobs.rows.table.stored_rows import padded


def table(content, name="rows.csv", use=None, **settings):
    """Its rows and its layout."""
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    found = Table(source_of({"file": name, **settings}, "for_each", "."), Needs(only=use))
    rows, layout = list(found.rows()), found.layout
    columns = list(zip(layout["names"], layout["forms"], strict=True))
    cells = (zip(columns, padded(row, layout), strict=True) for row in rows)
    return [{name: value_of(cell, form) for (name, form), cell in row} for row in cells], layout


def read(content, name="rows.csv", **settings):
    return table(content, name, **settings)[0]


def workbook(rows, name="rows.xlsx", merged=()):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(name)
    return name


def pdf(*pages):
    """A PDF with these texts. An empty one is a page as a scanner leaves it, with no text."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    parts = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for n, text in enumerate(pages):
        drawn = f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET" if text else "0 0 99 99 re f"
        parts += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]"
            f"/Resources<</Font<</F1 3 0 R>>>>/Contents {5 + 2 * n} 0 R>>",
            f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream",
        ]
    body, index = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, part in enumerate(parts, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{part}\nendobj\n"
    size = len(parts) + 1
    end = f"trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{index}{end}".encode()
