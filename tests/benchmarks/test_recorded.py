"""The engine on what hosted models really answered."""

import json
from collections import Counter
from statistics import fmean

import airline
import audits
import critics
import pytest
import recorded
from public_data import DATA, needs_data

FOLDER = DATA / "recorded"


@needs_data
@pytest.mark.parametrize("name", recorded.SETS)
def test_a_panel_with_an_expert_matches_the_cascade_in_under_four_answers_a_row(name):
    rows, (_, panel, expert, _) = recorded.read(FOLDER, name)[:200], recorded.SETS[name]
    ours, (plain, sent) = (
        recorded.run(name, rows, panel, expert),
        recorded.cascade(rows, panel, expert),
    )
    assert fmean(ours.right) >= fmean(plain) - 0.005
    assert ours.calls <= 4 * len(rows) and ours.to_expert <= sent + 0.05


@needs_data
@pytest.mark.parametrize("name", ["uk-acts-policy", "cruxeval"])
def test_with_no_expert_a_row_is_right_if_two_of_three_are(name):
    rows, (_, panel, _, _) = recorded.read(FOLDER, name)[:200], recorded.SETS[name]
    found = zip(rows, recorded.run(name, rows, panel).right, strict=True)
    backed = [
        right for r, right in found if Counter(r["answers"][m] for m in panel)[r["label"]] > 1
    ]
    assert backed and all(backed)


@needs_data
@pytest.mark.parametrize(("critic", "least_gain"), [("other", 1.5), ("own", -1.5)])
def test_critics_weigh_a_split_vote_to_its_gain(critic, least_gain):
    """Two seeds are quick, and up to a point from the mean of ten."""
    lines = (FOLDER / "math-critics/data.jsonl").read_text().splitlines()
    found = critics.measure([*map(json.loads, lines)], critic, "votes", range(2))
    assert found["gain"] >= least_gain and found["calls"] <= 12


@needs_data
def test_the_guard_stops_wrong_calls_of_a_recorded_agent_and_its_judges_see_everything():
    found = airline.measure(airline.read(DATA / "airline/data.jsonl")[:32])
    assert 3 * found["stopped"] >= found["runs with a wrong call"] > 0
    assert 20 * found["right calls refused"] <= found["right calls"]
    assert found["judges who saw everything"] == found["judges"] > 0


def test_the_bound_holds_in_simulated_audits_and_is_not_idle():
    """A 95% bound fails in four or more of 30 audits once in 16 times."""
    for way in audits.measure(jobs=2, audits=15).values():
        assert way["held"] >= 27 and way["error"] < way["bound"] < way["error"] + 0.2
