"""`show`, `report` and `review` lead from each `from_text` value to its place in the document."""

import csv
import itertools
import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from panels import answering
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from tachava.cli.app import app
from tachava.models import schemes

FILLER = "Terms and conditions apply.\n" * 200
HOSTILE = "=1+1 <img src=x><script>document.title='x'</script> [red] \x1b[31m \u202e"
TEXTS = {
    "a.txt": f"Acme BV\n{FILLER}Paid by pin\nTotaal € 4.904,94\n{FILLER}The end",
    "b.txt": f"Bolt Ltd\n{FILLER}Subtotal 8.00\nTotal 9.00\n{FILLER}",
    "c.txt": f"Cog Inc\n{HOSTILE}\nTotal 7.00 {'W' * 100}",
}
NINE, EIGHT = ({"shop": "Bolt Ltd", "total": total} for total in (9, 8))
ANSWERS = {
    "a.txt": [{"shop": "Acme BV", "total": 4904.94}],
    "b.txt": [NINE, EIGHT, *[NINE] * 9],
    "c.txt": [{"shop": "Invented Inc", "total": 7}],
}


def tachava(*arguments, typed=None, code=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


@pytest.fixture(autouse=True)
def run(isolated, monkeypatch):
    turns = {name: itertools.cycle(own) for name, own in ANSWERS.items()}
    model = answering(lambda row: next(turns[row["file"]]) | {"tags": ["pin", "card"]})
    monkeypatch.setitem(schemes.SCHEMES, "s", lambda *_: model)
    # As records, since a text file with an escape character is refused.
    rows = (json.dumps({"file": name, "text": text}) for name, text in TEXTS.items())
    Path("docs.jsonl").write_text("\n".join(rows))
    outputs = {
        "shop": {"type": "str", "from_text": True},
        "total": {"type": "float", "from_text": True},
        "tags": {"type": "set", "of": ["pin", "card"]},
    }
    job = {"task": "Read.", "for_each": "docs.jsonl", "outputs": outputs, "on_unresolved": "flag"}
    Path("t.json").write_text(json.dumps(job))
    tachava("run", "-f", "t.json", "--model", "s:a", "--run-id", "r", "--seed", 1, code=1)


def test_show_gives_a_rows_passages_in_place_of_its_document():
    shown = tachava("show", "r", "--step", 1)
    assert "total: 4904.94\n    | line 203: " in shown and "Totaal € [[4.904,94]]" in shown
    assert len(shown) < 2500 and len(tachava("show", "r", "--json")) < len(FILLER) * 2


def test_show_leads_to_a_doubtful_value_and_keeps_the_sound_ones_of_a_flagged_row():
    shown = tachava("show", "r")
    assert "total: 9  ! 4 of 5 samples gave it, and 1 gave 8" in shown and "Total [[9.00]]" in shown
    assert "[[4.904,94]]" not in shown
    flagged = tachava("show", "r", "--step", 3)
    assert "shop: (no value)  ! shop = 'Invented Inc' is not in the text" in flagged
    assert "Total [[7.00]]" in flagged and "[red] \\u001b[31m \\u202e" in flagged


def test_the_report_links_a_doubtful_value_to_its_marked_passage_and_shows_markup_as_text():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed, so the page is not tried in a browser")
    tachava("report", "r")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab = browser.new_page(viewport={"width": 375, "height": 700}, offline=True)
        tab.goto(Path("r.html").resolve().as_uri())
        assert "has no complete answer" in tab.inner_text("#verdict")
        titles = tab.locator("#sources h3").all_inner_texts()
        assert titles == ["Row 3 c.txt", "Row 2 b.txt", "Row 1 a.txt"]
        tab.get_by_role("link", name="line 203").click()
        assert tab.inner_text(":target mark") == "9.00"
        assert "Subtotal 8.00\nTotal 9.00" in tab.inner_text(":target pre")
        assert "<img src=x><script>" in tab.inner_text("#row-3 pre")
        assert tab.locator("img, script").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") == 375
        browser.close()


def sheet(name):
    if name.endswith(".xlsx"):
        cells = [*openpyxl.load_workbook(name).active.iter_rows()]
        assert not any(cell.data_type == "f" for row in cells for cell in row)
        return [[str(cell.value or "") for cell in row] for row in cells]
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(("name", "delimiter"), [("s.csv", ","), ("s.xlsx", ";")])
def test_a_sheet_has_each_passage_beside_its_value_and_is_read_back(name, delimiter):
    tachava("review", "r", "-o", name)
    header, *lines = sheet(name)
    a, b, c = (dict(zip(header, line, strict=True)) for line in sorted(lines))
    assert header[3:9] == [
        *("shop", "shop source", "correct shop", "total", "total source", "correct total")
    ]
    assert "Totaal € [[4.904,94]]" in a["total source"] and len(a["text"]) < 1100
    assert b["total source"].endswith("\nIn doubt: 4 of 5 samples gave it, and 1 gave 8")
    assert c["shop source"].startswith("No value: ") and c["total"] == "7"
    for row, total in ((a, "ok"), (b, "8"), (c, "ok")):
        row |= {"correct shop": "ok", "correct total": total, "correct tags": "ok"}
    c["correct shop"] = "Cog Inc"
    with open("back.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *map(dict.values, (a, b, c))])
    said = tachava("review", "r", "-f", "back.csv")
    assert "Took 9 labels: 2 rows corrected" in said and "succeeded" in said
    # The passage of the value that was replaced would mislead.
    corrected = tachava("show", "r", "--step", 2)
    assert "total: 8\n" in corrected and "[[9.00]]" not in corrected


def test_the_terminal_shows_each_passage_and_the_whole_text_on_request():
    said = tachava("review", "r", typed="\n" * 9)
    assert "Totaal € [[4.904,94]]" in said and "  | No value: shop = 'Invented Inc'" in said
    assert "The end" not in said and "\x1b" not in said
    said = tachava("review", "r", typed="/text\n/stop\n")
    assert "\n  | Cog Inc\n  | =1+1 <img" in said and "\x1b" not in said


def test_a_job_in_stages_has_passages_for_the_rows_that_a_stage_did(monkeypatch):
    def answer(row):
        return (
            {"total": 9}
            if "kind" in row
            else {"kind": "bill" if "Bolt" in row["text"] else "other"}
        )

    monkeypatch.setitem(schemes.SCHEMES, "s", lambda *_: answering(answer))
    total = {"total": {"type": "float", "from_text": True}}
    stages = [
        {"task": "Sort.", "outputs": {"kind": ["bill", "other"]}},
        {"task": "Read.", "outputs": total, "where": "row['kind'] == 'bill'"},
    ]
    Path("u.json").write_text(json.dumps({"for_each": "docs.jsonl", "stages": stages}))
    tachava("run", "-f", "u.json", "--model", "s:a", "--run-id", "u")
    assert "Total [[9.00]]" in tachava("show", "u", "--step", 2)
    assert "their sources" not in tachava("show", "u", "--step", 1)
    tachava("review", "u", "-o", "u.csv")
    assert sum("[[9.00]]" in cell for row in sheet("u.csv") for cell in row) == 1
