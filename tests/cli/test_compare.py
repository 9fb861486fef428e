"""`tachava compare` pairs two runs' rows by content, and judges each run by the labels."""

import csv
from pathlib import Path

import pytest

TEAM = {"team": ["tech", "tax"]}


@pytest.fixture
def run(cli, write):
    """Runs the code on rows that have the numbers `ns`. `labels` gives some of them a team."""

    def run(run_id, code, *flags, ns=range(1, 21), labels=None, outputs=TEAM, ends=0, **more):
        write("rows.csv", "n,mine\n" + "".join(f"{n},{(labels or {}).get(n, '')}\n" for n in ns))
        keys = {"task": f"Do it: `{code}`", "for_each": "rows.csv", "outputs": outputs, **more}
        task = write("task.json", keys | ({"labels": {"team": "mine"}} if labels else {}))
        cli("run", "-f", task, "--model", "sim:error=0", "--run-id", run_id, *flags, code=ends)

    return run


def tax_up_to(n):
    return f"team = 'tax' if row['n'] <= {n} else 'tech'"


def test_reordered_rows_are_paired_and_the_labels_of_either_run_judge_both(run, cli, data):
    run("a", tax_up_to(0), labels={1: "tax", 2: "tax", 3: "tax", 20: "tech"})
    run("b", tax_up_to(8), ns=range(22, 0, -1), labels={4: "tax", 5: "tax", 6: "tax"})
    found = data("compare", "a", "b")
    team = found["outputs"]["team"]
    assert (found["shared"], found["only_in"], team["differing"]) == (20, {"a": 0, "b": 2}, 8)
    assert (team["labelled"], team["right"], team["favours"]) == (7, {"a": 1, "b": 7}, "b")
    assert team["p_value"] == 2 / 2**6
    assert team["rows"][0] == {
        "row": {"a": 1, "b": 22},
        "input": {"n": "1"},
        "values": {"a": "tech", "b": "tax"},
        "label": "tax",
    }
    said = cli("compare", "b", "a", "-n", 3).stdout
    assert "favour b, by 6 to 0" in said and "unlikely to be chance" in said and "5 more" in said


def test_a_small_gap_may_be_chance_and_labels_that_conflict_do_not_count(run, cli):
    run("a", tax_up_to(0), labels={1: "tax", 2: "tax"})
    run("b", tax_up_to(8), labels={2: "tech"})
    said = cli("compare", "a", "b").stdout
    assert "by 1 to 0" in said and "may be chance (p = 1)" in said and "Not counted: 1 row" in said


def test_a_trial_compares_with_the_whole_run(run, cli, data):
    run("a", tax_up_to(0))
    run("b", tax_up_to(20), "--sample", 5)
    rows = data("compare", "a", "b")["outputs"]["team"]["rows"]
    assert len(rows) == 5
    assert all(row["row"] == dict.fromkeys("ab", int(row["input"]["n"])) for row in rows)
    assert "No label tells" in cli("compare", "a", "b").stdout


def test_a_label_that_a_run_took_from_the_other_does_not_count_for_it(run, data):
    run("a", tax_up_to(0), labels={1: "tax", 2: "tax"})
    run("b", tax_up_to(0), labels_from=["run:a"], use=["n"])
    assert data("export", "b", "--format", "csv")[0]["outputs"] == {"team": "tax"}
    team = data("compare", "a", "b")["outputs"]["team"]
    assert (team["right"], team["favours"]) == ({"a": 0, "b": 0}, None)


def test_a_correction_that_the_cache_passed_on_does_not_count(run, cli, data):
    run("a", tax_up_to(0))
    cli("review", "a", "-o", "sheet.csv", "-n", 1)
    header, line = csv.reader(Path("sheet.csv").read_text("utf-8-sig").splitlines())
    line[header.index("correct team")] = "tax"
    with open("sheet.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, line])
    cli("review", "a", "-f", "sheet.csv")
    run("b", tax_up_to(0))
    team = data("compare", "a", "b")["outputs"]["team"]
    assert (team["labelled"], team["unjudged"], team["favours"]) == (0, 1, None)


def test_outputs_are_compared_as_votes_are(run, data):
    outputs = {
        "tags": {"type": "set", "of": ["x", "y"]},
        "score": {"type": "float", "tolerance": 0.1},
        "name": "str",
        "why": {"type": "text"},
    }
    run("a", "tags = ['x', 'y']; score = 0; name = 'Ann'; why = 'So'", outputs=outputs, ns=[5, 50])
    code = "tags = ['y', 'x']; score = row['n'] / 100; name = 'ann'; why = 'Thus'"
    run("b", code, outputs=outputs, ns=[5, 50])
    found = data("compare", "a", "b")
    differing = {name: own["differing"] for name, own in found["outputs"].items()}
    assert (differing, found["skipped"]) == ({"tags": 0, "score": 1, "name": 0}, ["why"])


def test_a_flagged_row_has_no_value_and_is_wrong(run, data):
    run("a", tax_up_to(0), ns=[1, 2, 3], labels={2: "tech"})
    check = {"invariants": ["row['n'] != 2"], "on_unresolved": "flag"}
    run("b", tax_up_to(0), ns=[1, 2, 3], ends=1, **check)
    team = data("compare", "a", "b")["outputs"]["team"]
    assert ([row["values"] for row in team["rows"]], team["favours"]) == ([{"a": "tech"}], "a")


def test_runs_that_cannot_be_compared_are_refused(run, cli):
    run("a", tax_up_to(0), ns=[1])
    run("rows", tax_up_to(0), ns=[2])
    run("outputs", "size = 1", ns=[1], outputs={"size": "int"})
    cli("run", "Add 1", "--run-id", "words")
    for other, said in {
        "rows": "share no row",
        "outputs": "share no output",
        "words": "no rows with outputs",
        "a": "twice",
        "nothing": "no run 'nothing'",
    }.items():
        assert said in cli("compare", "a", other, code=2).stderr
