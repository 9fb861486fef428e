"""The user's labels: as answers, as examples, as corrections of other rows, and as a measure."""

from pathlib import Path

import pytest
from panels import TEAMS, answering, run, saved
from scripted import Parallel, Scripted, objecting

from tachava import InputError

LABELS = {"labels": {"team": "Checked team"}}
ONE = {"strategy": "single"}
THINGS = ["kettle", "lamp", "chair", "table", "phone", "clock", "radio", "mirror", "sofa", "stove"]


def rows_of(*pairs):
    return [{"text": text, "Checked team": label} for text, label in pairs]


def inbox(labelled):
    """Models say tech of all. The user's own convention sends broken parcels to returns."""
    parcels = [(f"My parcel came broken in the post: a {thing}", "returns") for thing in THINGS]
    logins = [(f"Password reset fails on login from my {thing}", "tech") for thing in THINGS]
    kept = (
        (t, label if n < labelled else None)
        for g in (parcels, logins)
        for n, (t, label) in enumerate(g)
    )
    return rows_of(*kept)


def test_a_labelled_row_keeps_its_label_and_measures_the_run():
    output = run(answering("tech"), rows_of(("a", "billing"), ("b", " TECH"), ("c", "")), **LABELS)
    assert saved("team", "assurance", "decided_by") == [
        ("billing", "verified", "user"),
        ("tech", "verified", "user"),
        ("tech", "agreed", "vote"),
    ]
    bound = {"audited": 2, "wrong": 1, "error_at_most": 0.975, "confidence": 0.95}
    assert (output["quality"], output["decided_by"]) == ({"team": bound}, {"user": 2, "vote": 1})
    assert "are a random sample" in output["assumptions"][0]


@pytest.mark.parametrize("kind", [Scripted, Parallel])
@pytest.mark.parametrize("settings", [{}, {"strategy": "debate"}, {"checks": "every"}])
@pytest.mark.parametrize("state", [None, {"total": 0}])
def test_no_prompt_about_a_row_holds_its_own_label_or_its_twins(kind, settings, state):
    texts = ["Alpha order", "Beta order", "Gamma order", "alpha  order"]
    rows = [{"text": text, "mine": f"secret-{text[0].lower()}"} for text in texts]
    doubt = objecting(alternative="note = 'other'")
    model = kind(worker="note = 'guess'", review=doubt, critique=doubt)
    job = {"outputs": {"note": str}, "labels": {"note": "mine"}, "independent": True}
    assert run(model, rows, settings, state=state, **job)["quality"]["note"]["wrong"] == 4
    about_rows = model.asked("sample", "proposal", "critique", "interrogation", "ruling")
    for call in about_rows:
        own = f"secret-{call.row['text'][0].lower()}"
        assert own not in call.text and own not in str(call.schema)
        assert "secret-" in call.text
    assert about_rows and not any("secret-" in call.text for call in model.asked("review"))


def test_code_cannot_read_the_label_column():
    model = Scripted(worker="x = row.get('mine') or -1")
    output = run(model, [{"n": 1, "mine": 7}], ONE, outputs={"x": int}, labels={"x": "mine"})
    assert (saved("x"), output["quality"]["x"]["wrong"]) == (["7"], 1)


def test_the_most_alike_labelled_rows_are_the_examples_the_nearest_last():
    model = answering("tech")
    run(model, inbox(8), ONE, **LABELS)
    call = next(call for call in model.calls if call.row["text"].endswith("post: a stove"))
    assert call.contents[2:-1:2] == ('{"row_1": {"team": "returns"}}',) * 3


def test_labels_correct_rows_that_look_alike_and_no_others():
    output = run(answering("tech"), inbox(5), **LABELS)
    assert saved("team") == ["returns"] * 10 + ["tech"] * 10
    assert output["decided_by"] == {"user": 10, "precedent": 5, "vote": 5}
    assert output["assurance"] == {"verified": 10, "agreed": 5, "unchecked": 5}


def test_corrections_that_do_not_agree_change_no_row():
    rows = inbox(6)
    for row in rows[:6:2]:
        row["Checked team"] = "billing"
    assert "precedent" not in run(answering("tech"), rows, **LABELS)["decided_by"]


def test_a_changed_row_passes_the_verifier():
    rule = "team != 'returns' or 'stove' not in row['text']"
    run(answering("tech"), inbox(5), invariants=[rule], **LABELS)
    assert saved("team")[8:10] == ["returns", "tech"]


def test_an_identical_row_takes_the_label():
    run(answering("tech"), rows_of(("Lost card", "billing"), ("Lost card", None)), **LABELS)
    assert saved("team", "decided_by")[1] == ("billing", "precedent")


def test_a_row_that_differs_in_case_keeps_its_own_answer():
    model = answering(lambda row: {"code": row["text"][-2:]})
    run(
        model,
        rows_of(("code ab", "ab"), ("code AB", None)),
        outputs={"code": str},
        labels={"code": "Checked team"},
    )
    assert saved("code") == ["ab", "AB"]


def test_a_labelled_row_that_the_models_cannot_settle_stops_nothing_and_counts_as_wrong():
    models = [answering("tech"), answering("returns")]
    output = run(models, rows_of(("a", "billing")), on_unresolved="stop", **LABELS)
    assert (output["status"], output["flagged"], saved("team")) == ("succeeded", 0, ["billing"])
    assert output["quality"]["team"]["wrong"] == 1


def test_a_state_that_rests_on_a_corrected_answer_is_named():
    model = Scripted(worker="team = 'tech'; faults += 1")
    output = run(model, rows_of(("a", "billing")), state={"faults": 0}, **LABELS)
    assert any("that they rest on (1)" in note for note in output["assumptions"])


def test_labels_show_which_model_to_trust():
    teams = TEAMS["team"]
    rows = [{"n": n, "Checked team": teams[n % 3] if n < 40 else None} for n in range(60)]
    good = answering(lambda row: teams[row["n"] % 3])
    fair = answering(lambda row: teams[(row["n"] + (row["n"] % 5 < 2)) % 3])
    useless = answering(lambda row: teams[(row["n"] + 2) % 3])
    output = run([useless, fair, good], rows, **LABELS)
    assert (output["flagged"], saved("team")) == (0, [teams[n % 3] for n in range(60)])


@pytest.mark.parametrize(
    ("spec", "cells", "labels"),
    [
        (bool, ["yes", "FALSE", "1"], ["true", "false", "true"]),
        ([1, 2], ["1", "2.0", ""], ["1", "2", "1"]),
        (float, ["1,5", "2,25", ""], ["1,5", "2,25", "1"]),
        ("date", ["31.01.2024", "01.02.2024", ""], ["2024-01-31", "2024-02-01", "2024-01-01"]),
        ("str | None", ["#N/A", "n/a", "-"], ["1", "", ""]),
        (str, ["007", "1.50", "None"], ["007", "1.50", "None"]),
    ],
)
def test_labels_are_read_as_people_write_them(spec, cells, labels):
    Path("in.csv").write_text(
        "".join(f"{a};{b}\n" for a, b in zip("tabc", ["mine", *cells], strict=True))
    )
    given = {bool: "True", "date": "'2024-01-01'", str: "'x'", "str | None": "'1'"}.get(
        spec if spec != [1, 2] else 0, "1"
    )
    run(Scripted(worker=f"x = {given}"), "in.csv", ONE, outputs={"x": spec}, labels={"x": "Mine"})
    assert saved("x", delimiter=";") == labels


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ({"labels": {"taem": "Checked team"}}, "Did you mean team"),
        ({"labels": {"team": "Checked teem"}}, "Did you mean checked_team"),
        ({"labels": ["team"]}, "must give an output its column"),
        ({"labels": {"team": "text"}}, "row 1: in its label, team must be one of"),
        ({**LABELS, "use": ["text", "checked team"]}, "no model may see"),
        ({**LABELS, "invariants": ["team == row['Checked team']"]}, "may steer no answer"),
        ({**LABELS, "data": {"past": rows_of(("a", "tech"))}}, "may not look them up"),
        ({"use": ["txet"]}, "Did you mean text"),
        ({"use": []}, "must list the columns"),
        ({"outputs": {"team": {"tech": 1}}}, "describe each value"),
    ],
)
def test_a_mistake_is_named_before_any_model_call(domain, message):
    model = Scripted()
    with pytest.raises(InputError, match=message):
        run(model, rows_of(("a", "tech")), **domain)
    assert not model.calls


def orders(large, small, others=0):
    """The user books one shop's large orders as assets, and has labelled none of its small ones."""
    amounts = [(2000 + n, "asset") for n in range(large)] + [(5 + n, None) for n in range(small)]
    rows = [{"text": "Order from Office World", "sum": n, "mine": mine} for n, mine in amounts]
    return rows + [{"text": "Train ticket", "sum": n, "mine": "travel"} for n in range(others)]


def booked(rows):
    model = answering(lambda row: {"kind": "travel" if "Train" in row["text"] else "supplies"})
    job = {"outputs": {"kind": ["asset", "supplies", "travel"]}, "labels": {"kind": "mine"}}
    return run(model, rows, ONE, **job)


@pytest.mark.parametrize(
    ("large", "small", "others"),
    [(3, 60, 0), (3, 4, 0), (8, 60, 0), (3, 60, 40), (5, 60, 25), (20, 60, 100)],
)
def test_labels_on_large_orders_do_not_turn_small_ones(large, small, others):
    output = booked(orders(large, small, others))
    assert saved("kind")[large : large + small] == ["supplies"] * small
    assert output["quality"]["kind"]["wrong"] == large


def test_a_label_that_is_repeated_is_no_more_evidence():
    booked(orders(3, 0) * 5 + orders(0, 60, 40))
    assert saved("kind")[15:75] == ["supplies"] * 60


def test_a_proven_correction_does_not_vouch_for_another():
    parcels = [{"text": "Train parcel", "sum": n, "mine": "supplies"} for n in range(40)]
    booked([*orders(3, 60), *parcels, {"text": "Train parcel", "sum": 45, "mine": None}])
    assert saved("kind")[3:63] == ["supplies"] * 60
    assert saved("kind", "decided_by")[-1] == ("supplies", "precedent")


def test_enough_labels_that_agree_do_turn_many_rows():
    rows = orders(0, 72, 40)
    for row in rows[2:72:6]:
        row["mine"] = "asset"
    assert booked(rows)["decided_by"]["precedent"] == 60


@pytest.mark.parametrize(("window", "is_shown"), [(128_000, True), (1000, False)])
def test_a_long_labelled_row_is_an_example_as_a_whole_or_not_at_all(window, is_shown):
    text = "My parcel " + "is  late and " * 300 + "it came broken"
    model, settings = answering("tech"), {**ONE, "profile": {"max_input_tokens": window}}
    output = run(model, rows_of(("My parcel", None), (text, "returns")), settings, **LABELS)
    assert (text in model.calls[0].text, "is  late" in model.calls[0].text) == (is_shown, is_shown)
    assert any("example of labelled row 2" in what for what in output["shortened"]) != is_shown
