"""The gateway with models that live in this process."""

import contextvars
import json
import threading
import time
from collections.abc import Callable
from typing import TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, StateGraph

from tachava.models.meter import Meter
from tachava.models.role_models import RoleModels
from tachava.state.errors import Cancelled, PauseRun
from tachava.state.threads import Gate


class Fake(BaseChatModel):
    act: Callable = lambda: None
    serial: bool = False
    accepts_request_options: bool = False
    slot: Gate | None = None
    timeout_factor: float = 1
    calls: int = 0
    last: tuple = ()

    @property
    def _llm_type(self):
        return "fake"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.calls += 1
        self.last = (messages, options, threading.current_thread())
        self.act()
        return ChatResult(generations=[ChatGeneration(message=AIMessage('{"x": 1}'))])


def test_a_model_object_keeps_its_own_state_and_settings(start):
    model = Fake()
    start(model).ask()
    start(model).ask()
    assert (model.calls, model.cache, model.tags) == (2, None, None)


def test_a_model_that_accepts_request_options_gets_them(start):
    model = Fake(accepts_request_options=True)
    start(model, max_reply_tokens=99).ask(schema={"title": "T"}, seed=3)
    messages, options, _ = model.last
    assert options == {"response_schema": {"title": "T"}, "seed": 3, "max_tokens": 99}
    assert messages[0].content == "Be brief."


def test_any_other_model_reads_the_schema_in_its_system_message(start):
    model = Fake()
    start(model).ask(schema={"title": "T", "type": "object"}, seed=3)
    (system, _), options, _ = model.last
    assert system.content.startswith("Be brief.")
    assert system.content.endswith('{"title":"T","type":"object"}')
    assert options == {}


def test_serial_models_are_called_in_the_callers_thread(start):
    model = Fake(serial=True)
    run = start(model)
    run.gateway.gather([run.ask] * 3)
    assert model.last[2] is threading.current_thread()


def test_gather_keeps_order_and_context(start):
    variable = contextvars.ContextVar("variable")
    variable.set("outer")
    together = threading.Barrier(3, timeout=30)
    jobs = [lambda n=n: (together.wait(), n, variable.get())[1:] for n in range(6)]
    assert start(Fake(), concurrency=3).gateway.gather(jobs) == [(n, "outer") for n in range(6)]


def test_gather_lets_running_jobs_finish_before_it_raises(start):
    together, finished = threading.Barrier(2, timeout=30), []

    def fail():
        together.wait()
        raise PauseRun("first")

    def slow():
        together.wait()
        time.sleep(0.1)
        finished.append(True)
        raise PauseRun("second")

    with pytest.raises(PauseRun, match="first"):
        start(Fake()).gateway.gather([fail, slow])
    assert finished


def test_concurrency_caps_calls_across_nested_gathers(start):
    inside, peaks = [], []

    def act():
        inside.append(1)
        peaks.append(len(inside))
        time.sleep(0.01)
        inside.pop()

    run = start(Fake(act=act), concurrency=3)
    run.gateway.gather([lambda: run.gateway.gather([run.ask] * 3)] * 3)
    assert len(peaks) == 9 and max(peaks) <= 3


def test_a_hung_model_object_ends_at_the_timeout(start):
    release = threading.Event()
    with pytest.raises(PauseRun, match="no reply within"):
        start(Fake(act=release.wait), timeout=0.05, retries=0).ask()
    release.set()


def test_a_model_that_is_known_to_be_slow_may_outlast_the_timeout(start):
    model = Fake(act=lambda: time.sleep(0.1), timeout_factor=10_000)
    assert start(model, timeout=0.01, retries=0).ask().data == {"x": 1}


def test_waiting_for_a_serial_models_slot_is_neither_timed_nor_counted(start):
    model = Fake(serial=True, slot=Gate(1))
    run = start(model, timeout=0.2, retries=0)
    answers = []
    waiter = threading.Thread(target=lambda: answers.append(run.ask().data))
    with model.slot.enter(threading.Event()):
        waiter.start()
        time.sleep(0.4)
        assert run.meter.usage()["calls"] == 0
    waiter.join(30)
    assert answers == [{"x": 1}]


def test_runs_of_one_roster_share_a_rate_limit_and_can_stop_waiting_for_it(start):
    model = Fake(serial=True)
    role_models = RoleModels(model)
    start(role_models, rpm=1).ask()
    second = start(role_models, rpm=1)
    threading.Timer(0.1, second.stop.set).start()
    with pytest.raises(Cancelled):
        second.ask()
    assert model.calls == 1


def test_a_bug_in_a_model_object_is_not_retried_or_hidden(start):
    model = Fake(act=lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        start(model).ask()
    assert model.calls == 1


def test_calls_are_traced_but_stay_out_of_the_messages_stream(start):
    class State(TypedDict):
        x: int

    class Tracer(BaseCallbackHandler):
        def on_chat_model_start(self, *args, **kwargs):
            traced.append(1)

    traced = []
    run = start(FakeListChatModel(responses=['{"x": 1}']))
    builder = StateGraph(State)
    builder.add_node("vote", lambda state: run.gateway.gather([run.ask] * 2)[0].data)
    graph = builder.add_edge(START, "vote").compile()
    assert list(graph.stream({"x": 0}, {"callbacks": [Tracer()]}, stream_mode="messages")) == []
    assert len(traced) == 2


def test_a_restored_meter_keeps_its_totals_and_its_budget(start):
    run = start(Fake(), max_calls=2)
    run.ask("worker")
    run.ask("planner")
    restored = Meter(json.loads(json.dumps(run.meter.snapshot())))
    assert restored.usage() == run.meter.usage()
    with pytest.raises(PauseRun):
        restored.start("worker", run.gateway._settings, priced=False)
