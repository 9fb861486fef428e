"""Every file of a folder is a row, which has its text or the cause of having none."""

import random
from pathlib import Path

import pytest
from making import drawn_pdf, each_kind, lines, mail, read, saved, scan, slides, word

from tachava import InputError
from tachava.files.documents import documents
from tachava.files.source import TableSource

TEXT = "Café <b> & Co: € 12,50"
KINDS = each_kind(TEXT)
PACKED = {name: KINDS[name] for name in ("a.docx", "a.pdf", "a.pptx")} | {
    "a.jpg": saved(scan(), "JPEG"),
    "a.png": saved(scan(), "PNG"),
    "a.eml": bytes(mail("See this.", {"a.pdf": KINDS["a.pdf"]})),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_gives_the_same_text_whatever_the_case_of_its_name(name):
    assert lines(read(KINDS[name], name.upper()))[-1] == TEXT


@pytest.mark.parametrize("name", ["a.docx", "a.pdf", "a.pptx"])
@pytest.mark.parametrize("wrong", ["download", "a.doc", "a.txt"])
def test_a_misnamed_file_is_known_by_its_content(name, wrong):
    assert lines(read(KINDS[name], wrong)) == [TEXT]


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize("share", [0.3, 0.6, 0.95])
def test_a_file_that_is_cut_short_is_a_fault(name, share):
    found = read(PACKED[name][: int(share * len(PACKED[name]))], name)
    assert "cut short" in found.problem or "damaged" in found.problem
    assert not (found.text or found.media)


@pytest.mark.parametrize("name", PACKED)
def test_random_damage_gives_a_cause_or_a_text_and_never_a_crash(name):
    rng = random.Random(1)
    for _ in range(20):
        content = bytearray(PACKED[name])
        start = rng.randrange(len(content))
        content[start : start + 20] = rng.randbytes(20)
        found = read(bytes(content), name)
        assert bool(found.problem) != bool(found.text.strip())


@pytest.mark.parametrize("name", [*KINDS, "a.jpg"])
def test_noise_under_any_name_is_a_fault(name):
    assert read(random.Random(1).randbytes(3000), name).problem


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"", "empty"),
        ("a.pdf", drawn_pdf([]), "blank"),
        ("a.docx", word(" "), "empty"),
        ("a.pptx", slides(""), "empty"),
        ("a.pdf", b"<html>Please sign in", "no PDF"),
        ("a.doc", b"\xd0\xcf\x11\xe0", "save it as .docx"),
        ("a.msg", b"\xd0\xcf\x11\xe0", "as .eml"),
        ("a.heic", b"ftypheic", "JPEG or PNG"),
        ("a.xyz", b"Hello", "a .xyz file"),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_a_file_with_nothing_to_read_says_why(name, content, cause):
    assert cause in read(content, name).problem


def test_litter_is_left_out_and_named():
    Path("in/.git").mkdir(parents=True)
    litter = [".DS_Store", "Thumbs.db", "~$a.docx", "tools.pyc"]
    for name in [*litter, ".git/HEAD"]:
        Path("in", name).write_text("x")
    with pytest.raises(InputError, match="no file there is a document"):
        list(documents(TableSource(file="in"), []))
    Path("in/a.txt").write_text("Hello")
    (found,) = documents(TableSource(file="in"), notes := [])
    assert found.name == "a.txt"
    assert all(name in notes[0] for name in litter)
