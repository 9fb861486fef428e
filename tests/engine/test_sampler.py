import threading

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.store.memory import InMemoryStore
from scripted import Scripted, in_turn

from tachava import Settings
from tachava.engine.runtime.sampler import Sampler
from tachava.models.role_models import RoleModels
from tachava.state.errors import PauseRun
from tachava.storage.journal import Journal

SCHEMA = {"title": "sample", "properties": {"actions": {}}}


@pytest.fixture
def journal():
    return Journal(InMemoryStore(), "run")


def panel_of(model, journal, raised=None, **settings):
    return Sampler(
        RoleModels(model), Settings(**settings), raised or {}, journal, threading.Event()
    )


def ask(panel, decision, tag):
    return panel.ask(decision, tag, "worker", [HumanMessage("Which?")], SCHEMA)


def test_reopened_panel_gives_back_replies_and_red_flags_without_a_call(journal):
    model = Scripted(worker=in_turn("first", AIMessage("{"), "third"))
    panel = panel_of(model, journal)
    replies = [ask(panel, "step", tag) for tag in "ab"]
    panel.save()
    reopened = panel_of(model, journal)
    assert [ask(reopened, "step", tag) for tag in "ab"] == replies
    assert replies[1].flag and len(model.calls) == reopened.meter.usage()["calls"] == 2


def test_reply_is_not_reused_for_another_decision(journal):
    panel = panel_of(Scripted(worker=in_turn("first", "second")), journal)
    assert ask(panel, "one", "a").data != ask(panel, "two", "a").data


def test_seed_differs_by_run_decision_and_sample(journal):
    model = Scripted(worker="x")
    for seed in (1, 2):
        panel = panel_of(model, journal, seed=seed)
        for decision, tag in [("one", "a"), ("one", "b"), ("two", "a")]:
            ask(panel, decision, tag)
    seeds = {call.seed for call in model.calls}
    assert len(seeds) == 6 and all(0 <= seed < 2**31 for seed in seeds)


def test_spend_of_an_earlier_process_counts_against_the_budget(journal):
    model = Scripted(worker="x")
    panel = panel_of(model, journal, max_calls=1)
    ask(panel, "step", "a")
    panel.save()
    with pytest.raises(PauseRun, match="max_calls"):
        ask(panel_of(model, journal, max_calls=1), "step", "b")


def test_only_limits_can_be_changed_and_the_change_is_kept(journal):
    panel_of(Scripted(), journal, {"max_calls": 9, "workers": 9}, max_calls=1, workers=1).save()
    settings = panel_of(Scripted(), journal, max_calls=1, workers=1).settings
    assert (settings.max_calls, settings.workers) == (9, 1)


def test_held_decisions_keep_their_replies_across_a_resume_until_they_are_released(journal):
    model = Scripted(worker="x")
    sampler = panel_of(model, journal)
    for step, decision in enumerate(("first", "second")):
        ask(sampler, sampler.hold(decision, step), "a")
    ask(sampler, "not held", "a")
    sampler.save()
    reopened = panel_of(model, journal)
    ask(reopened, "another", "a")
    reopened.release(1)
    for decision, calls in (("second", 4), ("first", 5), ("not held", 6)):
        ask(reopened, decision, "a")
        assert len(model.calls) == calls
