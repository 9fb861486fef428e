"""A solver with tools in a chat: its questions, the user's answers, and its replies."""

import asyncio
from collections import Counter

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy
from scripted import ADVOCATES, CONSOLIDATOR, WORKERS, Scripted, choosing, objecting

from tachava import InputError, Settings, create_solver

THREAD = {"configurable": {"thread_id": "chat"}}
TURNS = ("Please cancel my order", "It is A-17", "Yes, go ahead")
CANCEL = "cancel(order_id='A-17')"
REPLY = "I have cancelled order A-17."


def clerk(call):
    """Asks which order, looks it up, asks to confirm and cancels, in varying words."""
    seen, filler = call.last, " now" * (call.number % 3 if call.title == "sample" else 0)
    if "'cancelled'" in seen:
        return f"done('I have{filler} cancelled order A-17.')"
    if "A-17" not in seen:
        return f"ask('Which order{filler}?')"
    if "'lamp'" not in seen:
        return "order = look_up(order_id='A-17')"
    if "go ahead" not in seen:
        return f"ask(f\"Cancel the {{order['item']}}{filler}?\")"
    return CANCEL


class Desk:
    def __init__(self, worker=clerk, *, host="alone", approve=False, **roles):
        self.model, self.cancelled, self.errors = Scripted(worker=worker, **roles), [], []

        def look_up(order_id: str) -> dict:
            return {"id": order_id, "item": "lamp"}

        def cancel(order_id: str) -> dict:
            self.cancelled.append(order_id)
            return {"order_id": order_id, "status": "cancelled"}

        def calling(state):
            output = solver.invoke(state)
            if self.errors:
                raise self.errors.pop()
            return {"messages": output["messages"]}

        policy = {"look_up": {"effect": "read"}, "cancel": {"approve": approve}}
        saved = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
        own = saved if host == "alone" else {}
        solver = self.graph = create_solver(
            self.model, tools=[look_up, cancel], policy=policy, **own
        )
        if host in ("node", "function"):
            retry = RetryPolicy(initial_interval=0, jitter=False)
            parent = StateGraph(MessagesState)
            parent.add_node("desk", solver if host == "node" else calling, retry_policy=retry)
            self.graph = parent.add_edge(START, "desk").compile(**saved)

    def say(self, *texts):
        for text in texts:
            output = self.graph.invoke({"messages": [("user", text)]}, THREAD)
        return output

    def resume(self, reply):
        return self.graph.invoke(Command(resume=reply), THREAD)

    def say_whole(self, *texts):
        messages = []
        for text in texts:
            messages = self.graph.invoke({"messages": [*messages, ("user", text)]})["messages"]
        return messages


def chat_of(output):
    return [(message.type, message.text) for message in output["messages"]]


WHOLE_CHAT = [
    ("human", TURNS[0]),
    ("ai", "Which order?"),
    ("human", TURNS[1]),
    ("ai", "Cancel the lamp now?"),
    ("human", TURNS[2]),
    ("ai", "I have now now cancelled order A-17."),
]


def test_a_cancellation_over_three_turns_acts_once_within_twenty_calls():
    desk = Desk()
    outputs = [desk.say(text) for text in TURNS]
    assert [output["status"] for output in outputs] == ["paused", "paused", "succeeded"]
    assert len({output["run_id"] for output in outputs}) == 1
    assert (desk.cancelled, chat_of(outputs[-1])) == (["A-17"], WHOLE_CHAT)
    assert outputs[-1]["result"]["result"] == {"order_id": "A-17", "status": "cancelled"}
    calls = Counter(call.title for call in desk.model.calls)
    assert calls == {"sample": 10, "proposal": 4, "critique": 6}
    assert outputs[-1]["usage"]["calls"] == 20


def test_an_upheld_objection_still_stops_the_cancellation():
    desk = Desk(critique=objecting("cancel(", "It has shipped."), ruling=choosing(CANCEL))
    assert "an objection to it was upheld" in desk.say(*TURNS)["reason"]
    assert not desk.cancelled


def test_an_answer_by_resume_is_in_the_chat_too():
    desk = Desk()
    assert desk.say(TURNS[0])["__interrupt__"][0].value["question"] == "Which order?"
    desk.resume(TURNS[1])
    assert chat_of(desk.say(TURNS[2])) == WHOLE_CHAT


def test_an_async_chat_goes_on_with_its_job():
    async def talk(graph):
        return [await graph.ainvoke({"messages": [("user", t)]}, THREAD) for t in TURNS][-1]

    assert chat_of(asyncio.run(talk(Desk().graph))) == WHOLE_CHAT


@pytest.mark.parametrize("host", ["node", "function"])
def test_a_message_to_a_parent_goes_on_with_the_job(host):
    desk = Desk(host=host)
    assert desk.say(*TURNS[:2])["__interrupt__"][0].value["question"] == "Cancel the lamp now?"
    desk.errors.append(ConnectionError())
    assert chat_of(desk.say(TURNS[2]))[-1] == WHOLE_CHAT[-1]
    assert (desk.cancelled, len(desk.model.calls)) == (["A-17"], 20)
    assert "__interrupt__" not in desk.say("Thanks")
    assert desk.cancelled == ["A-17"]


@pytest.mark.parametrize("host", ["alone", "node", "function"])
def test_a_chat_message_neither_approves_a_call_nor_starts_another_job(host):
    desk = Desk(host=host, approve=True)
    asked = desk.say(*TURNS)["__interrupt__"][0].value
    calls = len(desk.model.calls)
    assert desk.say("approve", "yes")["__interrupt__"][0].value == asked
    assert (desk.cancelled, len(desk.model.calls)) == ([], calls)
    said = chat_of(desk.resume("approve"))
    assert desk.cancelled == ["A-17"]
    assert "has not been acted on" in said[-2][1]


def test_a_new_task_starts_a_new_job():
    desk = Desk()
    first = desk.say(TURNS[0])
    second = desk.graph.invoke({"task": "Cancel A-17, go ahead"}, THREAD)
    assert second["status"] == "succeeded" and second["run_id"] != first["run_id"]


def test_a_chat_that_is_sent_again_whole_keeps_its_task_and_its_results():
    desk = Desk(host="unsaved")
    assert "cancelled order A-17" in desk.say_whole(*TURNS)[-1].text
    seen = desk.model.calls[-1].last
    assert f"Task: {TURNS[0]}" in seen and f"The user answered: {TURNS[2]}" in seen
    assert desk.cancelled == ["A-17"]


def test_such_a_chat_does_not_repeat_a_call_from_before_the_question():
    def forgetful(call):
        if "Refused" in call.last:
            return f"done({REPLY!r})"
        is_due = "answered" in call.last or "Did:" not in call.last
        return CANCEL if is_due else "ask('Anything else?')"

    desk = Desk(forgetful, host="unsaved")
    assert desk.say_whole("Cancel A-17", "No")[-1].text == REPLY
    assert desk.cancelled == ["A-17"]


def test_such_a_chat_is_refused_after_a_call_whose_outcome_is_unknown():
    def cancel(order_id: str) -> str:
        raise TimeoutError

    solver = create_solver(Scripted(worker=CANCEL), tools=[cancel])
    messages = solver.invoke({"messages": [("user", "Cancel A-17")]})["messages"]
    assert "is unknown" in messages[-1].text
    with pytest.raises(InputError, match="calls again"):
        solver.invoke({"messages": [*messages, ("user", "Try again")]})


def test_a_later_turn_sees_each_earlier_call_once():
    desk = Desk()
    desk.say(*TURNS, "What was it that I had ordered?")
    seen = desk.model.calls[-1].last
    assert seen.count("Did: order = look_up(order_id='A-17') -> {'id': 'A-17', 'item'") == 1
    assert f"Did: {CANCEL}" in seen and "Task: What was it" in seen


@pytest.mark.parametrize("ending", ["done()", "done(result)", "done(str(result).replace(Q, W))"])
def test_a_reply_is_in_words_even_if_the_workers_give_data(ending):
    ending = ending.replace("Q, W", "\"'\", '\"'")
    output = Desk(lambda call: ending if "Did:" in call.last else CANCEL).say("Cancel A-17")
    assert chat_of(output)[-1][1] == "Done. The result:\n- order id: A-17\n- status: cancelled"


def test_variables_of_a_job_without_tools_are_in_words_too():
    output = create_solver(Scripted()).invoke({"messages": [("user", "net = 4, tax = 1.5")]})
    assert output["messages"][-1].text == "- value: 0\n- net: 4\n- tax: 1.5"


@pytest.mark.parametrize("small", [False, True])
def test_a_policy_for_the_workers_reaches_every_critic_and_may_be_quoted(small):
    policy = "Lamps are never cancelled."
    objection = objecting("cancel(", "It is a lamp.", quote=policy)
    questions = {"questions": [{"to": "D1", "text": "Why?"}]}
    model = Scripted(worker=CANCEL, critique=objection, interrogation=questions)

    def cancel(order_id: str) -> str:
        return "cancelled"

    settings = Settings(prompts={"worker": f"{policy} {{rules}}"})
    solver = create_solver(model.profiled(needs_examples=small), tools=[cancel], settings=settings)
    solver.invoke({"steps": ["Cancel A-17"]})
    assert {call.title for call in model.calls} >= {*ADVOCATES, *CONSOLIDATOR}
    assert all(policy in call.contents[0] for call in model.calls)
    assert f'prompt says "{policy[:-1]}' in model.asked("ruling")[0].last


def searching(wordings):
    """A model that searches once in these words, its solver, and the queries that were run."""
    queries = []

    def search(query: str, page_id: int = 1) -> str:
        queries.append(query)
        return "Refunds take a week."

    def worker(call):
        if "Did:" in call.last:
            return "done('A week.')"
        return f"search({wordings[call.number % len(wordings)]})"

    model = Scripted(worker=worker)
    return (
        model,
        create_solver(model, tools=[search], policy={"search": {"effect": "read"}}),
        queries,
    )


WORDINGS = ["'refund policy'", "'how refunds work'", "'rules on refunds'"]


@pytest.mark.parametrize(
    ("given", "wordings", "calls"),
    [
        ({"task": "How long do refunds take?"}, WORDINGS, 2),
        ({"task": "How long do refunds take?"}, ["'refunds'", "'returns'"], 2),
        ({"task": "Read pages 1, 2 and 3"}, [f"'refunds', {n}" for n in (1, 2, 3)], 5),
        ({"steps": ["Find out about refunds"]}, WORDINGS, 6),
    ],
)
def test_differently_worded_reads_take_few_calls_and_do_not_count_as_agreed(given, wordings, calls):
    model, solver, queries = searching(wordings)
    output = solver.invoke(given)
    before = [call for call in model.asked(*WORKERS) if "Did:" not in call.last]
    assert (len(before), len(queries), output["assurance"]["unchecked"]) == (calls, 1, 1)


def test_a_panel_does_not_vote_on_the_wording_of_a_read_either():
    model, _, _ = searching(WORDINGS)
    panel = [model.model_copy(update={"model_name": name}) for name in "abc"]

    def search(query: str) -> str:
        return "Refunds take a week."

    solver = create_solver(panel, tools=[search], policy={"search": {"effect": "read"}})
    assert solver.invoke({"task": "How long do refunds take?"})["result"]["answer"] == "A week."
    assert sum("Did:" not in call.last for call in model.calls) == 3


def test_a_step_that_names_the_text_is_still_voted_on():
    _, solver, queries = searching(["'red lamb'", "'red lamp'", "'red lamp'", "'red lamp'"])
    output = solver.invoke({"steps": ["Search for 'red lamp'"]})
    assert (queries, output["assurance"]["agreed"]) == (["red lamp"], 1)
