"""Corrections come back as a frame or a mapping, and become labels."""

import datetime
from decimal import Decimal

import pandas
import polars
import pytest

from tachava import InputError


def by_user(rows):
    return {r["text"]: r["team"] for r in rows.records() if r["decided_by"] == "user"}


@pytest.mark.parametrize(
    "reshape",
    [
        lambda frame: frame,
        lambda frame: frame.sort_values("text", ascending=False).reset_index(drop=True),
        lambda frame: frame[frame["team"] == "billing"].reset_index(),
        lambda frame: frame.set_index("text"),
        lambda frame: frame[["team", "text"]],
        lambda frame: polars.from_pandas(frame).reverse().lazy(),
    ],
)
def test_a_changed_cell_becomes_a_label_however_the_frame_is_arranged(desk, reshape):
    rows, _, paid = desk.cell(desk.tickets().set_axis([*"abcdef"]))
    frame = rows.frame()
    frame.loc["c", "team"] = "billing"
    done = rows.correct(reshape(frame))
    assert (done["labels"], done["corrected"], done["quality"]) == (1, 1, {})
    assert (by_user(rows), len(desk.model.calls)) == ({"No login 2": "billing"}, paid)


@pytest.mark.parametrize("kind", [pandas.DataFrame, polars.DataFrame, list])
def test_an_untouched_frame_gives_no_label_whatever_its_types(desk, kind):
    day, moment = datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 9, 30)
    table = [
        {"text": "a", "n": 1, "x": 0.1, "day": day, "at": moment, "due": Decimal("12.50")},
        {"text": "007", "n": None, "x": float("nan"), "day": None, "at": None, "due": None},
    ]
    desk.answer = lambda call: (
        "third = 1 / 3; tags = ['a']; on = '2024-02-01'; "
        f"count = {3 if call.row['text'] == 'a' else None}"
    )
    outputs = {"third": float, "tags": set, "on": datetime.date, "count": int | None}
    rows = desk.cell(kind(table), outputs=outputs)[0]
    assert rows.correct(rows.frame())["labels"] == 0
    done = rows.correct(rows.frame(), confirm=True)
    assert (done["labels"], done["corrected"]) == (8, 0)
    rows.correct({0: {"count": float("nan"), "on": pandas.Timestamp(day), "tags": {"b"}}})
    assert [rows.records()[0][name] for name in ("count", "on", "tags")] == [None, day, ["b"]]


def test_a_mapping_goes_by_the_index_of_pandas_and_else_by_position(desk):
    rows = desk.cell(desk.tickets().set_axis(range(5, -1, -1)))[0]
    rows.correct({5: {"team": "Billing"}})
    assert by_user(rows) == {"No login 0": "billing"}
    rows = desk.cell(polars.from_pandas(desk.tickets()))[0]
    rows.correct({5: {"team": "tech"}})
    assert by_user(rows) == {"Lost card 5": "tech"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(team=["billing", "sales", *f["team"][2:]]), "Row 1: team must be one"),
        (lambda f: f.assign(team=["billing", None, *f["team"][2:]]), "Row 1: team is blank"),
        (lambda f: f.assign(text="other"), "No row of the run has the cells text='other'"),
        (lambda f: f[["team"]], "none of the input's columns"),
        (lambda f: f[["text"]], "no column team"),
        (lambda f: f["team"], "not a Series"),
        (lambda f: {0: {"team": "billing"}, 9: {"team": "tech"}}, "There is no row 9"),
        (lambda f: {0: {"taem": "tech"}}, "Did you mean team"),
        (lambda f: {0: "tech"}, "as {0: {'team': 'tech'}}"),
    ],
)
def test_a_bad_correction_is_named_and_none_is_taken(desk, change, message):
    rows = desk.cell()[0]
    with pytest.raises(InputError) as raised:
        rows.correct(change(rows.frame()))
    assert (message in str(raised.value), by_user(rows)) == (True, {})


def test_an_old_frame_undoes_nothing_and_a_new_one_can(desk):
    rows = desk.cell(pandas.DataFrame({"text": ["No login", "No login", "Lost card"]}))[0]
    old = rows.frame()
    assert rows.correct({0: {"team": "billing"}})["improved"] == 1
    old.loc[2, "team"] = "tech"
    assert rows.correct(old)["labels"] == 1
    with pytest.raises(InputError, match="keep the column decided_by"):
        rows.correct(old[["text", "team"]])
    rows.correct(rows.frame().assign(team="tech"))
    assert [*rows.frame()["team"]] == ["tech"] * 3


def test_identical_rows_need_no_index_and_rows_that_only_look_so_do(desk):
    table = pandas.DataFrame({"text": ["Lost card", "No login", "No login"], "n": [1, 2, 2]})
    rows = desk.cell(polars.from_pandas(table))[0]
    rows.correct(rows.frame().tail(1).with_columns(team=polars.lit("billing")))
    assert [*rows.frame()["team"]] == ["billing"] * 3
    rows = desk.cell(table.assign(n=[1, 2, 3]))[0]
    part = rows.frame()[["text", "team"]].tail(1).assign(team="billing")
    with pytest.raises(InputError, match="2 rows have the cells"):
        rows.correct(part.reset_index(drop=True))
    rows.correct(part)
    assert [*rows.frame()["team"]] == ["billing", "tech", "billing"]


@pytest.mark.parametrize("kind", [pandas.DataFrame, polars.from_pandas])
def test_only_the_samples_random_rows_bound_the_error(desk, kind):
    rows = desk.cell(kind(desk.tickets(60)))[0]
    assert rows.correct(rows.frame().head(1), confirm=True)["quality"] == {}
    sample = rows.sample(35)
    assert (len(sample), {*sample["why"]}) == (35, {"random"})
    quality = rows.correct(sample, confirm=True)["quality"]["team"]
    assert (quality["audited"] in (35, 36), quality["wrong"]) == (True, 0)
    assert sum(row["confidence"] is not None for row in rows.records()) == 24
    rows.correct(rows.frame(), confirm=True)
    assert len(rows.sample()) == 0


@pytest.mark.parametrize(("on_unresolved", "status"), [("flag", "succeeded"), ("stop", "paused")])
def test_a_label_settles_a_flagged_row_and_outlives_the_cell(desk, kernel, on_unresolved, status):
    table = pandas.DataFrame({"text": ["No login", "Lost card", "odd", "No mail"]})
    rows = desk.cell(table, on_unresolved=on_unresolved)[0]
    assert rows.sample(4)["why"][2].startswith("random, flagged")
    frame = rows.frame()
    frame.loc[[0, 2], "team"] = "billing"
    done = rows.correct(frame)
    assert (done["flagged"], done["status"]) == (0, status)
    rows, output, calls = desk.cell(table, on_unresolved=on_unresolved)
    assert (output["status"], calls) == ("succeeded", 0)
    assert by_user(rows) == {"No login": "billing", "odd": "billing"}
    longer = pandas.concat([table, desk.tickets(1)], ignore_index=True)
    assert [*desk.cell(longer, on_unresolved=on_unresolved)[0].frame()["team"]][:3] == [
        "billing"
    ] * 3


def test_a_corrected_frame_gives_its_labels_to_another_job(desk):
    rows = desk.cell()[0]
    rows.correct({0: {"team": "billing"}})
    other = desk.cell(task="Sort it", labels_from=[rows.frame()])[0]
    assert [*other.frame()["team"]][:3] == ["billing", "billing", "tech"]
