"""No input is overwritten, and no file that tachava did not write as it stands."""

import os
import shutil
from pathlib import Path

import pytest

from tachava import InputError
from tachava.files.export import write_workbook
from tachava.files.overwriting import EXPORT, REPORT, why_not, writing

CHECKED = "id,team,assurance,margin,votes,problem,decided_by\n1,tech,agreed,3,3 of 3,,vote\n"


def export(name, text=CHECKED):
    with writing(name, "The export", EXPORT) as told:
        Path(name).write_text(text)
    return told


@pytest.mark.parametrize("name", ["in/a.txt", "linked/a.txt", "soft.txt", "hard.txt"])
@pytest.mark.parametrize("source", ["in/a.txt", "in", "in/*.txt", "linked"])
def test_an_input_is_known_by_any_of_its_names_even_if_it_was_an_export(name, source):
    Path("in").mkdir()
    export("in/a.txt", "Hello")
    Path("linked").symlink_to("in")
    Path("soft.txt").symlink_to("in/a.txt")
    os.link("in/a.txt", "hard.txt")
    assert why_not(name, EXPORT, [os.path.abspath(source)]) == "it is an input of the job"


def test_an_export_is_replaced_until_somebody_changes_it():
    assert export("out.csv") == export("out.csv", "other") == []
    assert why_not("out.csv", REPORT) == "it holds an earlier export"
    assert why_not("out.csv", None) == "it exists"
    Path("out.csv").write_text("other, with my notes")
    with pytest.raises(InputError, match="changed since"):
        export("out.csv")
    assert Path("out.csv").read_text() == "other, with my notes"


def test_an_export_beside_the_documents_is_not_one_of_them():
    Path("a.txt").write_text("Hello")
    export("out.csv")
    assert why_not("out.csv", EXPORT, [os.getcwd()]) is None


@pytest.mark.parametrize("name", ["mine.csv", "mine.xlsx", "mine.html", "mine"])
@pytest.mark.parametrize("purpose", [EXPORT, REPORT])
def test_a_file_of_the_users_is_kept_and_an_empty_one_is_used(name, purpose):
    Path(name).write_text(CHECKED.replace("decided_by", "decided_by,my notes"))
    assert why_not(name, purpose) == "it exists, and tachava did not write it"
    Path(name).write_text("")
    assert why_not(name, purpose) is None


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_an_export_from_elsewhere_is_replaced_and_a_copy_of_it_kept(suffix):
    Path("made.csv").write_text(CHECKED)
    write_workbook("made.xlsx", CHECKED.split()[0].split(","), [])
    shutil.copy(f"made.{suffix}", f"out.{suffix}")
    Path(f"out.earlier.{suffix}").write_text("taken")
    assert f"out.earlier2.{suffix}" in export(f"out.{suffix}", "new")[0]
    assert Path(f"out.earlier2.{suffix}").read_bytes() == Path(f"made.{suffix}").read_bytes()
    assert Path(f"out.earlier.{suffix}").read_text() == "taken"
    assert export(f"out.{suffix}") == []


def test_a_data_folder_that_cannot_be_written_does_not_stop_an_export(monkeypatch):
    Path("taken").write_text("")
    monkeypatch.setenv("XDG_DATA_HOME", os.path.abspath("taken"))
    assert export("out.txt", "one") == export("out.txt", "two") == []
