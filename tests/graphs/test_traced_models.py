"""What LangChain's callbacks and the `messages` stream see of the calls of models."""

import pytest
from langchain_core.language_models import FakeListChatModel
from scripted import Parallel, Scripted, in_turn, objecting
from traces import Recorder, invoke, parent_of

from tachava import Rows, Settings, create_deliberation, create_solver, create_vote
from tachava.engine.runtime.working_state import WorkingState

ASYNC = pytest.mark.parametrize("is_async", [False, True])
ASKED = {"messages": [("user", "Add 11")]}


def traced(graph, given, is_async=False):
    recorder = Recorder()
    invoke(graph, given, {"callbacks": [recorder]}, is_async=is_async)
    return recorder


def streamed(graph):
    chunks = graph.stream(ASKED, stream_mode="messages", subgraphs=True)
    return [message.text.partition("\n")[0] for _, (message, _) in chunks]


@ASYNC
@pytest.mark.parametrize("kind", [Scripted, Parallel])
def test_each_call_of_a_debate_is_a_run_named_for_its_role_under_its_node(kind, is_async):
    model = kind(worker=in_turn("red", "blue"), critique=objecting("red"))
    calls = traced(parent_of(create_deliberation(model)), ASKED, is_async).of("model")
    assert len(calls) == len(model.calls)
    assert {call.name for call in calls} == {"worker", "advocate", "consolidator"}
    for call in calls:
        assert call.path[:2] == ["parent", "child"]
        assert call.metadata["tachava_role"] == call.name
        assert call.metadata["langgraph_node"] == call.parent.name


def test_the_expert_of_a_split_panel_is_named():
    panel = [Parallel(worker=answer) for answer in ("red", "blue")]
    calls = traced(create_vote({"default": panel, "expert": Parallel(worker="blue")}), ASKED)
    assert {call.name for call in calls.of("model")} == {"worker", "expert"}


@ASYNC
def test_rows_that_are_decided_ahead_stay_in_the_trace_after_their_node_ends(is_async, monkeypatch):
    after_each_row = property(lambda working: working.has_news)
    monkeypatch.setattr(WorkingState, "is_due", after_each_row)
    model = Parallel(worker="kind = 'odd'")
    rows = Rows([{"n": n} for n in range(60)], outputs={"kind": ["odd", "even"]}, independent=True)
    solver = create_solver(model, domain=rows, settings=Settings(seed=1, concurrency=2))
    recorder = traced(solver, {"task": "Sort it."}, is_async)
    calls = recorder.of("model")
    assert len(calls) == len(model.calls)
    assert {call.path[0] for call in calls} == {solver.name}
    assert any(call.parent.name == "prefetch" for call in calls)
    assert not [span for span in recorder.spans.values() if span.is_open]


@pytest.mark.parametrize("create", [create_solver, create_deliberation, create_vote])
def test_a_parents_stream_has_no_sample_even_of_a_model_that_wraps_another(create):
    def worker(call):
        FakeListChatModel(responses=["a sample"]).invoke("Which?")
        return None if call.steps or call.plans else "11"

    said = streamed(parent_of(create(Parallel(worker=worker))))
    assert said and {*said} == {"11"}


def test_what_a_world_model_says_of_a_candidate_is_traced_and_not_streamed():
    world_model = FakeListChatModel(responses=["It would rain."], name="weather")
    graph = create_deliberation(Scripted(worker="red"), world_model=world_model)
    assert streamed(graph) == ["red"]
    assert "weather" in {call.name for call in traced(graph, ASKED).of("model")}
