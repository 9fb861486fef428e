"""A forecast beside its run, where hard rows or labels decide what the job costs."""

import random

import pytest
from langgraph.store.memory import InMemoryStore
from scripted import Scripted

from tachava import Rows, Settings, create_solver
from tachava.graphs.estimate.forecast import forecast
from tachava.graphs.estimate.pilot import run_pilot
from tachava.jobs.rows.table.sampling import Sample

TASK, SETTINGS = {"task": "Route it."}, Settings(seed=1, concurrency=1)
TEAMS, WORDS = ["tech", "tax"], ["login", "invoice", "refund", "screen", "cable"]


def model(name, team):
    """Answers each row with `team(number)`."""

    def answer(call):
        given = team(int(call.row["text"].split()[1]))
        is_vote = "row_1" in call.schema["properties"]
        return {"row_1": {"team": given}} if is_vote else f"team = {given!r}"

    return Scripted(worker=answer).model_copy(update={"model_name": name})


def tickets(count, label=lambda n: None, **more):
    rows = [{"text": f"Ticket {n} {WORDS[n % 5]}", "mine": label(n)} for n in range(count)]
    keys = {"outputs": {"team": TEAMS}, "labels": {"team": "mine"}, "on_unresolved": "flag"}
    return Rows(rows, **keys, **more)


def calls(rows, models, store=None):
    solver = create_solver(models, domain=rows, settings=SETTINGS, store=store)
    return solver.invoke(TASK)["usage"]["calls"]


def test_rows_on_which_a_model_wavers_cost_no_more_than_their_limit():
    lots = random.Random(1)
    drawn = [n - 1 for n, _ in Sample(20, 1).drawn((n, []) for n in range(1, 151))]
    hard = {*drawn[::2], *[n for n in range(150) if n not in drawn][::2]}  # half of each
    wavering = model("a", lambda n: lots.choice(TEAMS) if n in hard else "tech")
    found = forecast(run_pilot(tickets(150), TASK, wavering, SETTINGS))
    assert found.calls == pytest.approx(calls(tickets(150), wavering), rel=0.25)


@pytest.mark.parametrize("errors", [0, 0.5])
def test_labels_send_the_expert_rows_only_where_the_model_errs(errors):
    lots = random.Random(1)
    truth = [TEAMS[n % 5 < 2 and lots.random() < errors] for n in range(160)]
    rows = tickets(160, lambda n: truth[n] if n % 3 == 0 else None)
    models = {"default": model("a", lambda n: "tech"), "expert": model("e", truth.__getitem__)}
    found = forecast(run_pilot(rows, TASK, models, SETTINGS))
    assert bool(found.expert_calls) == bool(errors)
    assert found.calls == pytest.approx(calls(rows, models), rel=0.25)


def test_labels_from_an_earlier_run_are_counted_and_not_asked_about():
    store, steady = InMemoryStore(), model("a", lambda n: "tech")
    lender = Rows(
        [{"text": f"Ticket {n}", "mine": "tech"} for n in range(500, 560)],
        outputs={"team": TEAMS},
        labels={"team": "mine"},
    )
    run_id = create_solver(steady, domain=lender, store=store).invoke(TASK)["run_id"]
    rows = tickets(150, labels_from=[f"run:{run_id}"])
    trial, plain = (run_pilot(own, TASK, steady, SETTINGS) for own in (rows, tickets(150)))
    assert trial.state["usage"]["calls"] == plain.state["usage"]["calls"]
    found = forecast(trial, store).calls
    assert forecast(plain).calls < found == pytest.approx(calls(rows, steady, store), rel=0.25)


def test_a_pilot_leaves_the_job_as_it_was_and_forecasts_up_to_its_limit(tmp_path):
    rows = tickets(150, limit=60, save_as=tmp_path / "checked.csv")
    found = forecast(run_pilot(rows, TASK, model("a", lambda n: "tech"), SETTINGS))
    assert (found.sampled, found.steps) == (20, 60)
    assert rows.dataset.sample is None and not (tmp_path / "checked.csv").exists()
