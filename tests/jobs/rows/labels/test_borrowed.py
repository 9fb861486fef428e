"""`labels_from`: labels that outlive their file, and the wording of their task."""

import csv
import random
from pathlib import Path

import pandas
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from panels import TEAMS, answering
from scripted import Parallel, Scripted

from tachava import InputError, Rows, Settings, create_solver

THINGS = ["kettle", "lamp", "chair", "table", "phone", "clock", "radio", "mirror", "sofa", "stove"]
MINE = {"labels": {"team": "Checked team"}}


def month(number, count, labelled=0):
    """The models say tech of all. The user's own convention sends broken parcels to returns."""
    rng, rows = random.Random(number), []
    for n in range(count):
        topic, team = (("Parcel came broken", "returns"), ("Login fails on", "tech"))[n % 2]
        row = {"id": 1000 * number + n, "day": f"2026-{number:02}-{n % 28 + 1:02}"}
        row["text"] = f"{topic}: {' '.join(rng.sample(THINGS, 3))}"
        rows.append(row | ({"Checked team": team if n < labelled else None} if labelled else {}))
    return rows


class Jobs:
    def __init__(self):
        self.store = InMemoryStore()

    def __call__(self, rows, model=None, task="Route it.", outputs=TEAMS, **job):
        self.model = model or answering("tech")
        self.rows = Rows(rows, outputs=outputs, **job)
        stored = {"store": self.store, "checkpointer": InMemorySaver()}
        solver = create_solver(self.model, domain=self.rows, settings=Settings(seed=1), **stored)
        return solver.invoke({"task": task}, {"configurable": {"thread_id": "t"}})

    def column(self, name):
        return [record[name] for record in self.rows.records()]


@pytest.fixture
def job():
    return Jobs()


def written(rows, name, delimiter=","):
    with open(name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*rows[0]], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return name


@pytest.mark.parametrize("kind", [Scripted, Parallel])
@pytest.mark.parametrize("way", ["run", "csv", "frame", "checked.xlsx", "checked.jsonl"])
def test_january_teaches_february_and_does_not_measure_it(job, way, kind):
    january = month(1, 60, labelled=40)
    first = job(january, save_as=way if "checked" in way else None, **MINE)
    renamed = [{**row, "TEAM": row.pop("Checked team")} for row in map(dict, january)]
    source = {
        "run": f"run:{first['run_id']}",
        "csv": written(renamed, "january.csv", ";"),
        "frame": pandas.DataFrame(renamed),
    }.get(way, way)
    output = job(month(2, 30), answering("tech", kind), labels_from=[source])
    assert job.column("team") == ["returns", "tech"] * 15
    assert min(job.column("confidence")) > 0.8 and not output["quality"]
    assert any("(40 rows) hold for these rows too" in note for note in output["assumptions"])
    assert output["step_count"] == 30 and "user" not in output["decided_by"]


def test_a_few_corrections_answer_their_rows_under_a_new_wording_and_no_others(job):
    first = job(month(1, 6, labelled=1), **MINE)
    job(month(1, 6), task="Route it, with care.", labels_from=f"run:{first['run_id']}")
    assert job.column("team") == ["returns", *["tech"] * 5]
    examples = [
        call for call in job.model.asked("sample") if '"returns"}}' in "".join(call.contents)
    ]
    assert examples and all(row["id"] != 1000 for call in examples for row in call.rows)


def test_a_run_passes_on_what_it_borrowed_and_the_later_label_wins(job):
    rows = [{"text": "Lost card"}, {"text": "Late parcel"}]
    old = [{**rows[0], "team": "billing"}, {**rows[1], "team": "billing"}]
    second = job([{**rows[1], "Checked team": "returns"}], labels_from=[old], **MINE)
    job(rows, labels_from=[f"run:{second['run_id']}"])
    assert job.column("team") == ["billing", "returns"]


def test_a_borrowed_label_never_makes_the_measure_look_better(job):
    rows = month(1, 40, labelled=40)
    alone = job(rows[:4], **MINE)["quality"]
    assert job(rows[:4], labels_from=[rows[:4]], **MINE)["quality"] == alone


def test_labels_that_the_outputs_no_longer_allow_are_left_out_and_counted(job):
    first = job(month(1, 6, labelled=6), **MINE)
    source = f"run:{first['run_id']}"
    output = job(month(1, 6), outputs={"team": ["tech", "post"]}, labels_from=[source])
    assert job.column("team") == ["tech"] * 6
    assert any("no longer allowed (3)" in note for note in output["assumptions"])


def test_a_small_job_pays_for_a_hundred_borrowed_rows_at_most_and_only_once(job):
    source = [{**row, "team": row.pop("Checked team")} for row in month(1, 160, labelled=160)]
    model = answering("tech")
    model.model_name = "one"
    job(month(2, 4), model, labels_from=[source])
    assert len({row["id"] for call in model.asked("sample") for row in call.rows}) == 104
    assert job(month(2, 4), model, labels_from=[source])["usage"]["calls"] == 0
    assert job.column("team") == ["returns", "tech"] * 2


def test_a_job_with_a_state_takes_them_as_examples(job):
    model = Scripted(worker="team = 'tech'; n += 1")
    job(month(2, 2), model, state={"n": 0}, labels_from=[[{**month(1, 1)[0], "team": "returns"}]])
    assert all("returns'" in call.text for call in model.asked("sample"))
    assert job.column("team") == ["tech", "tech"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,day,team\n1,2026-01-01,tech\n", "lacks the column 'text'"),
        ("id,day,text,group\n1,2026-01-01,a,tech\n", "a column named team"),
        ("id,day,text,team\n1,2026-01-01,a,\n", "has no label for an output"),
        ("id,day,text,team\n1,2026-01-01,a,tceh\n", "row 1: in its label, team must be one of"),
        (
            "id,day,text,team,assurance,decided_by\n1,2026-01-01,a,tech,agreed,vote\n",
            "has no label",
        ),
        ("id,day,text,team,why (r sheet 1)\n1,2026-01-01,a,tech,random\n", "is a review sheet"),
    ],
)
def test_a_file_that_cannot_teach_is_refused_before_any_call(job, text, message):
    Path("old.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        job(month(2, 2), labels_from=["old.csv"])
    assert not job.model.calls


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"labels_from": ["run:jan"]}, "no job over rows named jan"),
        ({"labels_from": ["gone.csv"]}, "gone.csv"),
        ({"labels_from": [{"text": "a", "team": "tech"}]}, "in a list of their own"),
        ({"labels_from": 3}, "must be a file's path"),
        ({"labels_from": ["out.csv"], "save_as": "out.csv"}, "save_as cannot be"),
    ],
)
def test_a_mistake_is_named(job, keys, message):
    Path("out.csv").write_text("text,team\na,tech\n")
    with pytest.raises(InputError, match=message):
        job(month(2, 2), **keys)
