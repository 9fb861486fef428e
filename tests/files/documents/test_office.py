"""Word and PowerPoint files are read as their programs show them."""

import io
import subprocess
import sys
from itertools import repeat
from pathlib import Path

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from making import lines, prose, read, repacked, saved, scan, slides, word
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

CELLS = [["Details", "Paid out", "Paid in"], ["Rent", "", "120.00"]]
TABLE = "| Details | Paid out | Paid in |\n| Rent    |          | 120.00  |"


def fill(table):
    for row, texts in zip(table.rows, CELLS, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text


def test_a_word_file_has_its_margins_numbers_tables_and_comments():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme Ltd"
    document.sections[0].footer.paragraphs[0].text = "IBAN NL91"
    document.add_paragraph("Term", "List Number")
    document.add_comment(document.add_paragraph("Fee", "List Number").runs, "Too high")
    fill(document.add_table(2, 3))
    assert read(saved(document), "a.docx").text == (
        f"Acme Ltd\n\n1. Term\n2. Fee[comment 1]\n\n{TABLE}\n\n[comment 1] Too high\n\nIBAN NL91"
    )


def test_tracked_changes_are_accepted_and_hidden_text_is_left_out():
    document = docx.Document()
    paragraph = document.add_paragraph("The fee is ")
    paragraph.add_run("secret").font.hidden = True
    for tag, text in (("del", "<w:delText>100</w:delText>"), ("ins", "<w:t>150</w:t>")):
        paragraph._p.append(parse_xml(f"<w:{tag} {nsdecls('w')}><w:r>{text}</w:r></w:{tag}>"))
    found = read(saved(document), "a.docx")
    assert found.text == "The fee is 150" and "tracked changes" in found.notes[0]


@pytest.mark.parametrize(
    ("text", "picture", "images"),
    [([], scan(), 1), (prose(9), scan(), 1), (prose(9), Image.new("RGB", (400, 400), "red"), 0)],
)
def test_a_pasted_scan_goes_to_the_model_and_an_illustration_is_noted(text, picture, images):
    document = docx.Document(io.BytesIO(word(*text)))
    document.add_picture(io.BytesIO(saved(picture, "PNG")))
    found = read(saved(document), "a.docx")
    assert (lines(found)[:-1], len(found.media), len(found.notes)) == (text, images, 1 - images)


def test_each_slide_is_a_page_with_its_tables_charts_and_notes():
    deck = pptx.Presentation(io.BytesIO(slides("Costs", "Sales")))
    first, second = deck.slides
    first.shapes.add_textbox(0, 5_000_000, 9, 9).text = "Below"
    fill(first.shapes.add_table(2, 3, 0, 2_000_000, 900, 900).table)
    first.notes_slide.notes_text_frame.text = "Speak up"
    data = CategoryChartData()
    data.categories = ["Q1", "Q2"]
    data.add_series("EU", (5, 7))
    second.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
    found = read(saved(deck), "a.pptx")
    assert found.text.startswith(f"Costs\n\n{TABLE}\nBelow\n\n[Notes] Speak up")
    assert lines(found)[-4:] == ["Sales", "[Chart]", "| | Q1 | Q2 |", "| EU | 5 | 7 |"]
    assert found.pages == [0, found.text.index("Sales")]


@pytest.mark.parametrize("name", ["a.docx", "a.pptx"])
def test_a_file_with_a_password_is_told_from_an_old_one(name):
    container = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)
    assert "password" in read(container + "EncryptedPackage".encode("utf-16-le"), name).problem
    assert "Office 97" in read(container, name).problem


def test_xml_that_defines_entities_is_refused():
    xml = b'<!DOCTYPE d [<!ENTITY a "text">]><document><body><p><t>&a;</t></p></body></document>'
    assert "damaged" in read(repacked(word("Hi"), "word/document.xml", [xml]), "a.docx").problem


UNDER_A_CAP = """
import resource
from tachava.files.documents import TableSource, documents, kinds
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + (150 << 20),) * 2)
for document in documents(TableSource(file="in"), []):
    print(document.problem)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_an_archive_that_unpacks_past_a_limit_is_refused_in_little_memory():
    text, part, megabyte = word("Hi"), "word/document.xml", bytes(1 << 20)
    large = repacked(text, part, repeat(megabyte, 501))
    sizes = ((501 << 20).to_bytes(4, "little"), (1000).to_bytes(4, "little"))
    files = {
        "a.docx": (large, "over 500 MB"),
        "b.docx": (large.replace(*sizes), "CRC"),  # its directory understates the size
        "c.docx": (repacked(text, part, repeat(b"<p/>" * 100_000, 31)), "3,000,000 XML elements"),
        "d.pptx": (repacked(slides("Hi"), "ppt/slides/slide1.xml", repeat(megabyte, 65)), "64 MB"),
    }
    Path("in").mkdir()
    for name, (content, _) in files.items():
        Path("in", name).write_bytes(content)
    said = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP], text=True).splitlines()
    for (_, cause), problem in zip(files.values(), said, strict=True):
        assert cause in problem
