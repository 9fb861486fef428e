"""Every role is shown all that a chat holds, for as long as it fits the model's window."""

import base64
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Command
from scripted import Scripted, choosing, objecting, says
from typing_extensions import TypedDict

from tachava import (
    Domain,
    InputError,
    Instructions,
    Rows,
    Settings,
    create_deliberation,
    create_solver,
    create_vote,
)
from tachava.graphs.server_config import ServerConfig, server_setup
from tachava.graphs.vote import vote_graph
from tachava.models.role_models import RoleModels

FACT = "Nothing over 5,000 euros  may be signed."
ASKED = HumanMessage("Should we sign it?")
FILLER = "We talked about the weather. "
CALL = AIMessage("", tool_calls=[{"name": "policy", "args": {}, "id": "1"}])
RESULT = ToolMessage(FACT, tool_call_id="1", name="policy")
ENCODED = base64.b64encode(FACT.encode()).decode()
IMAGE = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
GRAPHS = pytest.mark.parametrize("create", [create_vote, create_deliberation, create_solver])


def with_block(block):
    return [HumanMessage([{"type": "text", "text": ASKED.text}, block])]


CHATS = {
    "system": [SystemMessage(FACT), ASKED],
    "developer": [{"role": "developer", "content": FACT}, ASKED],
    "system last": [ASKED, SystemMessage(FACT)],
    "tool result before": [HumanMessage("Hello"), CALL, RESULT, AIMessage("Read."), ASKED],
    "tool result after": [ASKED, CALL, RESULT],
    "text block": with_block({"type": "text", "text": FACT}),
    "plain text block": with_block({"type": "text-plain", "text": FACT, "mime_type": "text/plain"}),
    "text file": with_block({"type": "file", "base64": ENCODED, "mime_type": "text/csv"}),
    "long turn": [HumanMessage(FILLER * 700 + FACT + FILLER * 700), AIMessage("Noted."), ASKED],
    "long reply": [HumanMessage("Hi"), AIMessage(FILLER * 700 + FACT), ASKED],
    "many turns": [HumanMessage(FACT), *[("ai", "Yes?"), ("human", "Well.")] * 30, ASKED],
    "long question": [HumanMessage(FILLER * 6000 + FACT + " Should we sign it?")],
}


def adviser(**handlers):
    def answer(call):
        return says(call, "No" if FACT in call.text or call.media else "Yes")

    return Scripted(worker=answer, triage={"needs": "nothing", "kind": "question"}, **handlers)


def answer_of(output):
    return output["answer"] if "answer" in output else output["result"]["value"]


@GRAPHS
@pytest.mark.parametrize("name", CHATS)
def test_every_role_sees_a_fact_wherever_the_chat_holds_it(create, name):
    output = create(model := adviser()).invoke({"messages": CHATS[name]})
    assert (answer_of(output), output["shortened"]) == ("No", [])
    assert all(FACT in call.text for call in model.calls)


@GRAPHS
@pytest.mark.parametrize("message", [SystemMessage(FACT), HumanMessage(FACT)])
def test_messages_beside_a_task_are_shown(create, message):
    assert answer_of(create(adviser()).invoke({"task": ASKED.text, "messages": [message]})) == "No"


@pytest.mark.parametrize("message", [SystemMessage(FACT), HumanMessage(FACT)])
@pytest.mark.parametrize("job", ["steps", "rows"])
def test_steps_and_rows_are_shown_the_chat(job, message):
    rows = Rows([{"n": n} for n in range(12)], outputs={"sign": ["yes", "no"]})
    model = Scripted(worker="sign = 'no'" if job == "rows" else None)
    given = {"steps": ["Add 1"], "messages": [message]}
    given = {"messages": [message, ASKED]} if job == "rows" else given
    output = create_solver(model, domain=rows if job == "rows" else None).invoke(given)
    assert output["status"] == "succeeded" and all(FACT in call.text for call in model.calls)


def test_an_advocate_may_quote_the_system_message():
    critique = objecting(quote=FACT, alternative="No")
    model = Scripted(worker="Yes", critique=critique, ruling=choosing("No"))
    assert create_deliberation(model).invoke({"messages": CHATS["system"]})["answer"] == "No"


def test_a_number_from_the_system_message_is_no_assumption():
    given = {"messages": [SystemMessage("VAT is 19.")], "steps": ["Add VAT"]}
    assert create_solver(Scripted(worker="value += 19")).invoke(given)["assumptions"] == []


def test_a_resumed_run_still_has_the_system_message():
    model, thread = Scripted(), {"configurable": {"thread_id": "1"}}
    solver = create_solver(model, settings=Settings(max_calls=2), checkpointer=InMemorySaver())
    solver.invoke({"messages": [SystemMessage(FACT)], "steps": ["Add 1", "Add 2"]}, thread)
    output = solver.invoke(Command(resume=True), thread, context=Settings(max_calls=50))
    assert output["result"] == {"value": 3} and all(FACT in call.text for call in model.calls)


@GRAPHS
def test_every_role_is_sent_an_image(create):
    output = create(model := adviser()).invoke({"messages": with_block(IMAGE)})
    assert answer_of(output) == "No" and all(call.media == (IMAGE,) for call in model.calls)


@GRAPHS
@pytest.mark.parametrize(
    ("block", "field"),
    [
        (IMAGE, "image_inputs"),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}, "image_inputs"),
        ({"type": "file", "base64": "aGk=", "mime_type": "application/pdf"}, "pdf_inputs"),
        ({"type": "audio", "base64": "aGk=", "mime_type": "audio/wav"}, "audio_inputs"),
    ],
)
def test_a_block_that_the_model_cannot_take_is_an_error(create, block, field):
    with pytest.raises(InputError, match=field):
        create((model := adviser()).profiled(**{field: False})).invoke(
            {"messages": with_block(block)}
        )
    assert not model.calls


@GRAPHS
def test_older_turns_are_shortened_visibly_and_the_rest_stays_whole(create):
    long = [HumanMessage(FILLER * 2000), AIMessage("Noted."), HumanMessage("We are in Ghent.")]
    model = adviser().profiled(max_input_tokens=4000)
    output = create(model).invoke({"messages": [SystemMessage(FACT), *long, ASKED]})
    assert (answer_of(output), output["shortened"]) == ("No", ["earlier turn 1"])
    assert output["messages"][-1].text.endswith("Shortened: earlier turn 1")
    for call in model.calls:
        assert all(text in call.text for text in (FACT, ASKED.text, "Ghent", "characters left out"))
        assert count_tokens_approximately([*call.contents]) <= 4000


@GRAPHS
def test_a_task_beyond_the_window_is_refused_and_never_cut(create):
    model = adviser().profiled(max_input_tokens=4000)
    with pytest.raises(InputError, match="max_input_tokens"):
        create(model).invoke({"task": FILLER * 2000})
    assert not model.calls


@GRAPHS
def test_an_unknown_key_is_an_error_unless_the_graph_is_a_node(create):
    class Parent(TypedDict):
        messages: Annotated[list, add_messages]
        context: str

    given = {"messages": [ASKED], "context": FACT}
    with pytest.raises(InputError, match="unknown key 'context'"):
        create(adviser()).invoke(given)
    parent = StateGraph(Parent).add_node("ours", create(adviser())).add_edge(START, "ours")
    assert parent.compile().invoke(given)["messages"][-1].text.startswith("Yes")


@GRAPHS
def test_an_output_may_be_sent_back_with_a_new_message(create):
    graph = create(adviser())
    output = graph.invoke({"messages": [HumanMessage(FACT)], "context": None})
    assert answer_of(graph.invoke({**output, "messages": [*output["messages"], ASKED]})) == "No"


class Lamp(Domain[str]):
    rules, task, goal = "Name a colour.", "Make the lamp the colour of grass.", "green"

    def start(self):
        return "white"

    def predict(self, belief, action):
        return action

    def holds(self, check, belief):
        return belief == check


@pytest.mark.parametrize("kind", [{}, {"backtracks": True}, {"undoable": False}])
def test_a_domains_own_task_reaches_the_workers(kind):
    model = Scripted(worker="green")
    output = create_solver(model, domain=type("Own", (Lamp,), kind)()).invoke({})
    assert output["result"] == "green" and all(Lamp.task in call.text for call in model.calls)


@pytest.mark.parametrize("given", [{"steps": ["Add 1"]}, {"task": "Add 1"}])
def test_a_large_state_is_shown_whole_to_every_role(given):
    state = {"note": FILLER * 50 + FACT, **{f"v{n}": n for n in range(100)}, "value": 0}
    create_solver(model := Scripted(), domain=Instructions(state)).invoke(given)
    assert all(FACT in call.text and "v99 = 99" in call.text for call in model.calls)


def test_a_variable_beyond_the_window_is_shortened_and_listed():
    model, domain = Scripted(), Instructions({"items": [*range(9000)], "value": 7})
    solver = create_solver(model.profiled(max_input_tokens=4000), domain=domain)
    output = solver.invoke({"steps": ["Add 1"]})
    assert (output["result"]["value"], output["shortened"]) == (8, ["the variable items"])
    assert all("left out" in call.last and "value = 7" in call.last for call in model.calls)


def test_a_long_answer_to_a_pause_is_shown_whole():
    model = Scripted(worker=lambda call: "value = 1" if FACT in call.text else 'ask("Which?")')
    solver, thread = (
        create_solver(model, checkpointer=InMemorySaver()),
        {"configurable": {"thread_id": "1"}},
    )
    solver.invoke({"steps": ["Set it to mine"]}, thread)
    assert solver.invoke(Command(resume=FILLER * 200 + FACT), thread)["result"] == {"value": 1}


def test_long_steps_are_reviewed_whole_in_as_many_calls_as_the_window_needs():
    steps = [f"value += {n}  # {FILLER * 60}" for n in range(8)]
    model = Scripted(worker=lambda call: call.steps[0].partition("  #")[0])
    create_solver(model.profiled(max_input_tokens=4000)).invoke({"steps": steps})
    reviews = model.asked("review")
    assert {int(number) for call in reviews for number in call.reviewed} == {*range(1, 9)}
    assert max(count_tokens_approximately([*call.contents]) for call in reviews) <= 4000


def test_speakers_are_named_and_each_result_stands_beside_its_call():
    calls = [{"name": "stock", "args": {"item": item}, "id": item} for item in "AB"]
    results = [ToolMessage("50", tool_call_id="B"), ToolMessage("0", tool_call_id="A")]
    asked = HumanMessage("Is A in stock?", name="ann")
    messages = [HumanMessage("Take B.", name="bob"), asked, AIMessage("", tool_calls=calls)]
    create_vote(model := adviser()).invoke({"messages": [*messages, *results]})
    assert model.calls[0].last.splitlines() == [
        "Earlier request from bob: Take B.",
        "The present request is from ann.",
        "Since the present request:",
        'The tool stock({"item": "B"}) returned: 50',
        'The tool stock({"item": "A"}) returned: 0',
        "Question: Is A in stock?",
    ]


def test_an_earlier_reply_is_shown_whole_whatever_its_lines_begin_with():
    cheque, thread = "Cheque\nIn words: ten\nPayee: Zed", {"configurable": {"thread_id": "1"}}
    graph = create_vote(model := Scripted(worker=cheque), checkpointer=InMemorySaver())
    for request in ("Draft a cheque", "Now in French"):
        graph.invoke({"messages": [("user", request)]}, thread)
    assert cheque in model.calls[-1].last


def test_a_domains_own_task_is_shown_beside_a_message():
    create_solver(model := Scripted(worker="green"), domain=Lamp()).invoke({"messages": ["Gently"]})
    assert all(Lamp.task in call.last and "Gently" in call.last for call in model.calls)


def test_long_candidates_take_their_room_from_the_earlier_turns():
    model = Scripted(worker=lambda call: f"Plan {call.number}: {FILLER * 100}")
    messages = [HumanMessage(FILLER * 1500), AIMessage("Noted."), ASKED]
    output = create_deliberation(model.profiled(max_input_tokens=16_000)).invoke(
        {"messages": messages}
    )
    assert output["shortened"] == ["the context, in the critics' prompts"]
    assert max(count_tokens_approximately([*call.contents]) for call in model.calls) <= 16_000


@pytest.mark.parametrize("extra", [{}, {"url": "http://127.0.0.1:9/a.png"}])
def test_a_server_sends_a_model_only_the_bytes_of_an_attachment(extra):
    config = ServerConfig(models={"own": RoleModels(model := adviser())})
    graph = vote_graph(server_setup(config, solves=False))
    graph.invoke({"messages": with_block({**IMAGE, **extra})})
    with pytest.raises(InputError, match="base64"):
        graph.invoke({"messages": with_block({"type": "image", "url": "http://127.0.0.1:9/a.png"})})
    assert {call.media == (IMAGE,) for call in model.calls} == {True}
