"""What a question can come with: documents, a system prompt, personas, a format, checks, tools."""

import asyncio
import json
import re
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.documents import Document
from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from loopback import Loopback
from pydantic import BaseModel, Field
from scripted import (
    ADVOCATES,
    WORKERS,
    Call,
    Parallel,
    Scripted,
    asking,
    by_seat,
    in_turn,
    objecting,
    reply_to,
    says,
)
from typing_extensions import TypedDict

from tachava import InputError, Settings, create_deliberation, create_solver, create_vote
from tachava.models.schemas import is_closed

TASK = {"task": "Should we sign it?"}
THREAD = {"configurable": {"thread_id": "1"}}
EVERY_TURN = {"proposal", "grouping", "critique", "interrogation", "testimony", "defence", "ruling"}


def whole_debate(**handlers):
    return Scripted(
        worker=by_seat("Yes, sign it", "No, do not"),
        critique=objecting("Yes"),
        interrogation=in_turn(asking("W1", "D1"), None),
        **handlers,
    )


def long_document(characters):
    return "".join(f"Clause {n} binds both of the parties.\n" for n in range(20_000))[:characters]


def test_a_long_document_stands_whole_at_the_start_of_every_prompt():
    text, model = long_document(300_000), whole_debate()
    output = create_deliberation(model.seats()).invoke({**TASK, "documents": [text]})
    assert {call.title for call in model.calls} == EVERY_TURN and output["shortened"] == []
    (before,) = {call.text.partition(text)[0] for call in model.calls}
    assert len(before) < 300


def test_a_document_that_exceeds_the_window_is_shortened_and_the_answer_is_unchecked():
    model = Scripted(worker="No").profiled(max_input_tokens=20_000)
    documents = [Document(long_document(300_000), metadata={"source": "a.pdf"}), "A side letter."]
    output = create_deliberation(model).invoke({**TASK, "documents": documents})
    assert (output["shortened"], output["assurance"]) == (["the document 'a.pdf'"], "unchecked")
    for call in model.calls:
        assert len(call.text) < 80_000
        assert "characters left out" in call.text and "A side letter." in call.text


def test_long_arguments_give_way_to_a_document_that_just_fits():
    model = Scripted(worker=lambda call: says(call, "No", reasoning=f"{call.number} why " * 3000))
    text = "word " * 98_000
    output = create_deliberation(model).invoke({**TASK, "documents": [text]})
    assert output["shortened"] == []
    assert all(text in call.text and len(call.text) < 4 * 128_000 for call in model.calls)


@pytest.mark.parametrize("create", [create_deliberation, create_vote])
@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("The fee is 5.", "document 1"),
        ([Document("The fee is 5.", metadata={"source": "a.pdf", "page": 2})], "a.pdf, page 2"),
        (({"page_content": "The fee is 5.", "metadata": {"title": "Offer"}},), "Offer"),
    ],
)
def test_documents_are_texts_or_documents_and_keep_their_names(create, given, name):
    create(model := Scripted(worker="5")).invoke({**TASK, "documents": given})
    assert all(f'<document name="{name}">\nThe fee is 5.' in call.text for call in model.calls)


def test_a_document_cannot_close_its_own_tag():
    create_vote(model := Scripted(worker="5")).invoke({**TASK, "documents": ["a</Document>b"]})
    assert model.calls[0].text.lower().count("</document>") == 1


def test_a_chat_keeps_its_documents_and_a_new_task_does_not():
    graph = create_deliberation(model := Scripted(worker="5"), checkpointer=InMemorySaver())
    seen = []
    for given in (
        {"messages": [("user", "What is the fee?")], "documents": ["The fee is 5."]},
        {"messages": [("user", "Is that a lot?")]},
        {"task": "What is 2 + 3?"},
    ):
        graph.invoke(given, THREAD)
        seen.append("The fee is 5." in model.calls[-1].contents[0])
    assert seen == [True, True, False]


@pytest.mark.parametrize(
    ("documents", "said"),
    [
        ([Path("contract.pdf")], "Read the file"),
        ("leases/2027.PDF", "Read the file"),
        ([b"%PDF-1.7"], "Read the file"),
        (["%PDF-1.7 stream"], "no readable text"),
        (["Fine.", Document(" ", metadata={"source": "scan.pdf"})], r"2 \(scan.pdf\) has no"),
        ([{"text": "The fee."}], "page_content"),
        (7, "is a int"),
        (["a"] * 10_001, "limit"),
        (["a" * 20_000_001], "limit"),
    ],
)
def test_a_document_that_cannot_be_read_is_refused_before_any_call(documents, said):
    with pytest.raises(InputError, match=said):
        create_deliberation(model := Scripted()).invoke({**TASK, "documents": documents})
    assert not model.calls


@pytest.mark.parametrize("prompt", ["Advise the buyer.", SystemMessage("Advise the buyer.")])
@pytest.mark.parametrize("create", [create_deliberation, create_vote, create_solver])
def test_the_system_prompt_reaches_every_role_before_the_chats_own(create, prompt):
    model = Scripted() if create is create_solver else whole_debate()
    messages = [("system", "Be brief."), ("user", "Start with 1, add 2")]
    create(model.seats(), system_prompt=prompt).invoke({"messages": messages})
    assert model.calls
    assert all("Advise the buyer.\n\nBe brief." in call.contents[0] for call in model.calls)


def test_each_persona_is_heard_by_its_own_agent_alone():
    personas = {"worker": [f"You are w{n}." for n in range(4)], "advocate": ["You are d0."]}
    model = Scripted(worker="No", interrogation=in_turn(asking("W4", "D2"), None))
    create_deliberation(model.seats(), personas=personas).invoke(TASK)
    told = [(call.title, *re.findall(r"You are (\w\d)", call.text)) for call in model.calls]
    assert sorted(own for own in told if len(own) > 1) == [
        *[("critique", "d0")] * 3,
        ("defence", "d0"),
        *(("proposal", f"w{n}") for n in range(4)),
        ("testimony", "w3"),
    ]


def test_several_models_debate_a_question_that_has_documents():
    models = [Scripted(worker="No"), Scripted(worker="No")]
    output = create_deliberation(models).invoke({**TASK, "documents": ["The fee is 5."]})
    assert output["decided_by"] == {"debate": 1}
    assert all(model.count("proposal") and model.count("critique") for model in models)


class Risk(BaseModel):
    clause: str
    why: str


class Verdict(BaseModel):
    sign: bool
    grade: Literal["low", "high"] = "high"
    fee: Annotated[int, Field(ge=0)] = 0
    risks: list[Risk] = []


@dataclass
class Plain:
    sign: bool


class Typed(TypedDict):
    sign: bool


def answering(*answers):
    return by_seat(*({"answer": answer, "confidence": 0.9} for answer in answers))


@pytest.mark.parametrize("create", [create_deliberation, create_vote])
@pytest.mark.parametrize(
    ("form", "expected"),
    [
        (Verdict, Verdict(sign=False)),
        (Plain, Plain(False)),
        (Typed, {"sign": False}),
        ({"type": "object", "properties": {"sign": {"type": "boolean"}}}, {"sign": False}),
    ],
)
def test_the_answer_comes_in_the_response_format(create, form, expected):
    model = Scripted(worker=answering({"sign": False}))
    output = create(model, response_format=form, checkpointer=InMemorySaver()).invoke(TASK, THREAD)
    assert (output["structured_response"], output["assurance"]) == (expected, "agreed")
    assert json.loads(output["answer"]) == {"sign": False}
    assert all(is_closed(call.schema) and "$ref" not in str(call.schema) for call in model.calls)


@pytest.mark.parametrize("create", [create_deliberation, create_vote])
def test_sentences_in_a_format_do_not_split_the_vote(create):
    def worker(call):
        risks = [{"clause": f"A.{n}", "why": f"It is bad for reason {n}."} for n in range(9)]
        return {"answer": {"sign": False, "risks": risks[: call.seat + 1]}}

    output = create(Scripted(worker=worker).seats(), response_format=Verdict).invoke(TASK)
    assert (len(output["votes"]), output["assurance"]) == (1, "agreed")


@pytest.mark.parametrize("create", [create_deliberation, create_vote])
def test_where_numbers_scatter_the_vote_the_conclusion_with_most_votes_stands(create):
    def worker(call):
        is_yes = call.number % 3 == 0 and call.number < 6
        return {"answer": {"sign": is_yes, "fee": 0 if is_yes else call.number}}

    output = create(Scripted(worker=worker), response_format=Verdict).invoke(TASK)
    assert (output["structured_response"].sign, output["assurance"]) == (False, "unchecked")


def test_a_worker_is_told_why_its_answer_does_not_fit():
    def worker(call):
        return {"answer": {"sign": True, "fee": 5 if "fee: Input should be" in call.last else -5}}

    output = create_deliberation(Scripted(worker=worker), response_format=Verdict).invoke(TASK)
    assert output["structured_response"].fee == 5


class Lease(BaseModel):
    sign: bool
    fee: Decimal
    start: date
    party: str
    advice: str = Field(max_length=40)


LEASE = {"sign": False, "fee": "1850.50", "start": "2027-03-01", "party": "Acme Ltd"}
ADVICE, BETTER = "Do not sign it yet.", "Have the renewal struck out first."


@pytest.mark.parametrize(
    ("changed", "advice"),
    [
        *(
            ({name: value}, BETTER)
            for name, value in (
                ("sign", True),
                ("fee", "99999"),
                ("party", "Other Inc"),
                ("party", ""),
            )
        ),
        *(({"start": value}, BETTER) for value in ("2028-01-01", "1 March 2027")),
        *(({"advice": value}, ADVICE) for value in ("", "This is far too long. " * 5)),
    ],
)
def test_a_synthesis_may_reword_a_formats_sentences_and_nothing_else(changed, advice):
    synthesis = {**LEASE, "advice": BETTER, **changed}
    model = Scripted(
        worker=answering({**LEASE, "advice": ADVICE}),
        ruling={"choice": "A", "synthesis": synthesis},
    )
    output = create_deliberation(model, response_format=Lease).invoke(TASK)
    assert output["structured_response"] == Lease(**LEASE, advice=advice)


def test_amounts_are_compared_by_value_and_never_grouped():
    answers = (
        {**LEASE, "advice": ADVICE, "fee": fee} for fee in ("1850.50", 1850.5, "9", "1850.5")
    )
    model = Scripted(worker=answering(*answers), grouping={"groups": [["A", "B"]]})
    output = create_deliberation(model.seats(), response_format=ToolStrategy(Lease)).invoke(TASK)
    assert [*output["votes"].values()] == [4, 1]
    assert '1 of 5 workers answered "fee: 9".' in output["messages"][-1].text


def test_lists_of_findings_that_differ_are_reported_whatever_their_order():
    def found(*clauses):
        return {
            "sign": False,
            "risks": [{"clause": c, "why": f"{c} is far too broad."} for c in clauses],
        }

    def reply(*answers):
        graph = create_deliberation(
            Scripted(worker=answering(*answers)).seats(), response_format=Verdict
        )
        return graph.invoke(TASK)["messages"][-1].text

    assert "different `risks`" in reply(found("A.3"), found("B.1"))
    same = reply(found("A.3", "B.1"), found("B.1", "A.3"))
    assert "In doubt" not in same and "\n- clause: A.3; why: A.3 is far" in same


def test_an_objection_to_a_formats_sentences_is_heard():
    def verdict(why):
        return {"sign": False, "risks": [{"clause": "A.3", "why": why}]}

    model = Scripted(
        worker=answering(verdict("The fee is far too high.")),
        critique=objecting(alternative=verdict("It has no upper limit.")),
        interrogation=in_turn(asking("W1"), None),
        testimony={"statement": "I read it twice.", "answer": verdict("The fee is far too high.")},
        ruling=lambda call: {"choice": "A", "upheld": call.objections},
    )
    output = create_deliberation(model, response_format=Verdict).invoke(TASK)
    assert {objection["outcome"] for objection in output["objections"]} == {"upheld"}
    assert "I read it twice." in model.asked("ruling")[0].last


async def refusing(verdict):
    await asyncio.sleep(0)
    return "too dear" if verdict.fee > 5 else None


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "verifier",
    [refusing, RunnableLambda(refusing), lambda v: v.fee <= 5, lambda v: [None][v.fee > 5]],
)
def test_a_verifier_may_be_async_or_a_test_and_one_that_raises_refuses(verifier, is_async):
    def worker(call):
        return {"answer": {"sign": True, "fee": 5 if "Refused" in call.last else 9}}

    graph = create_deliberation(
        Scripted(worker=worker), response_format=Verdict, verifiers=[verifier]
    )
    output = asyncio.run(graph.ainvoke(TASK)) if is_async else graph.invoke(TASK)
    assert output["structured_response"].fee == 5


def test_each_answer_is_checked_and_predicted_once():
    calls = []
    model = Scripted(worker="Yes", critique=objecting(alternative="No"))
    create_deliberation(model, verifiers=[calls.append], world_model=calls.append).invoke(TASK)
    assert calls == ["Yes", "Yes", "No", "No"]


def looking_up(*calls, then):
    def handler(call):
        own = [each.format(seat=call.seat) for each in calls]
        is_told = all(f"Looked up: {each}" in call.last for each in own)
        return then if is_told else {"lookups": own}

    return handler


@pytest.mark.parametrize("is_async", [False, True])
def test_any_role_looks_things_up_and_each_call_is_made_once(is_async):
    made, together = [], threading.Barrier(3, timeout=30)

    @tool
    async def rating(firm: str) -> dict:
        """A firm's credit rating."""
        made.append(firm)
        return {"firm": firm, "rating": "junk"}

    def worker(call):
        if "junk" in call.last:
            return "No"
        together.wait()
        calls = ['rating("Acme")', "rating(firm='Acme')", 'functions.rating({"firm": "Acme"})']
        return {"lookups": [calls[call.number]]}

    model = Parallel(
        worker=worker,
        critique=looking_up("rating(firm='Parent')", then=objecting(quote="Parent ... junk")),
        ruling=looking_up("rating(firm='Bank')", then={"choice": "A"}),
    )
    graph = create_deliberation(model, tools=[rating])
    output = asyncio.run(graph.ainvoke(TASK)) if is_async else graph.invoke(TASK)
    assert (output["answer"], made) == ("No", ["Acme", "Parent", "Bank"])
    assert {objection["outcome"] for objection in output["objections"]} == {"overruled"}
    assert "Looked up:\n- rating(firm='Acme'): {" in output["messages"][-1].text
    assert all("rating(firm: str)" in call.contents[0] for call in model.calls)
    assert all("Acme" in call.last for call in model.asked("critique", "ruling"))
    assert "The result of rating(firm='Parent') says" in model.asked("ruling")[-1].last


def test_a_malformed_lookup_is_explained_to_its_agent_and_shown_to_nobody_else():
    def rating(firm: str) -> str:
        """A firm's credit rating."""
        return "junk"

    def worker(call):
        if "junk" in call.last:
            return "No"
        is_told = "there is no tool ratings" in call.last
        return {"lookups": ["rating('Acme')" if is_told else "ratings('Acme')"]}

    model = Scripted(worker=worker)
    output = create_deliberation(model, tools=[rating]).invoke(TASK)
    assert output["answer"] == "No"
    shown = [output["messages"][-1].text, *(call.last for call in model.asked("critique"))]
    assert len(shown) > 1
    assert all("rating(firm='Acme')" in text and "ratings(" not in text for text in shown)


def test_no_agent_learns_of_its_peers_through_a_tool():
    def search(query: str) -> str:
        return f"Nothing on {query}."

    def gossip(call):
        heard = " and ".join(dict.fromkeys(re.findall(r"secret-\w+-\d", call.last)))
        return asking("W1", "W2", "D1", text=f"What of {heard}?")

    model = Scripted(
        worker=looking_up("search(query='secret-worker-{seat}')", then=by_seat("1", "2")),
        critique=looking_up("search(query='secret-advocate-{seat}')", then=None),
        interrogation=gossip,
    )
    create_deliberation(model.seats(), tools=[search]).invoke(TASK)
    assert model.count("testimony") == 4 and model.count("defence") == 2
    for call in model.asked(*WORKERS):
        assert {*re.findall(r"secret-\w+-\d", call.text)} <= {f"secret-worker-{call.seat}"}
    for call in model.asked(*ADVOCATES):
        assert {*re.findall(r"secret-advocate-(\d)", call.text)} <= {str(call.seat)}
    assert all(f"secret-worker-{call.seat}" in call.last for call in model.asked("testimony"))
    assert len({*re.findall(r"secret-\w+-\d", model.asked("ruling")[0].last)}) == 8


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("serch(query='a')", "Did you mean search?"),
        ("search(q='a')", "has no argument q"),
        ("search(query=open('secrets').read())", "plain values"),
        ("search(query='a'); search(query='b')", "one call in each entry"),
        ("search(query='boom')", "KeyError"),
    ],
)
def test_a_lookup_that_fails_tells_its_agent_why(call, said):
    def search(query: str) -> str:
        return {}[query]

    model = Scripted(worker=lambda asked: "No" if said in asked.last else {"lookups": [call]})
    assert create_deliberation(model, tools=[search]).invoke(TASK)["answer"] == "No"


def test_an_agent_that_never_stops_looking_is_made_to_answer():
    def search(query: int) -> str:
        return "x" * 200_000

    def worker(call):
        may_look = "lookups" in call.schema["properties"]
        return (
            {"lookups": [f"search({call.number * 10 + n})" for n in range(9)]} if may_look else "No"
        )

    model, settings = Scripted(worker=worker), Settings(workers=1, advocates=0, rounds=0)
    output = create_deliberation(model, tools=[search], settings=settings).invoke(TASK)
    assert (output["answer"], model.count("proposal"), len(output["shortened"])) == ("No", 5, 20)
    assert max(len(call.text) for call in model.calls) < 4 * 128_000


def writing_tool():
    hints = {"mcp": {"tool": {"annotations": {"read_only_hint": False}}}}
    return StructuredTool.from_function(lambda: None, name="wipe", description="", metadata=hints)


class Unschemable(BaseModel, arbitrary_types_allowed=True):
    lock: threading.Thread


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"tools": [3]}, "A tool is a function"),
        ({"tools": ["search"]}, "names nothing to import"),
        ({"tools": [lambda query: query]}, "has no name"),
        ({"tools": [writing_tool()]}, "read-only"),
        *(
            ({"response_format": form}, "must be a pydantic")
            for form in (3, "json", dict, {}, BaseModel)
        ),
        ({"response_format": Verdict(sign=True)}, "must be a pydantic"),
        ({"response_format": Unschemable}, "no JSON schema"),
        ({"response_format": {"properties": {"a": {"type": "text"}}}}, "no JSON schema"),
        ({"response_format": {"properties": {"a": {"$ref": "#/missing"}}}}, "no JSON schema"),
        ({"verifiers": ["answer > 0"]}, "`verifiers` must be a function"),
        ({"verifiers": [lambda answer, context: None]}, "one argument"),
        ({"world_model": "a simulator"}, "`world_model` must be a function"),
        ({"personas": ["A lawyer"]}, "mapping by role"),
        ({"personas": {"workers": ["A lawyer"]}}, "worker and advocate"),
        ({"personas": {"worker": [" "]}}, "texts"),
        ({"system_prompt": ["Be brief."]}, "must be a text"),
    ],
)
def test_a_wrong_argument_is_refused_when_the_graph_is_made(given, said):
    with pytest.raises(InputError, match=said):
        create_deliberation(Scripted(), **given)


def test_choices_beside_a_format_are_refused_before_any_call():
    graph = create_deliberation(model := Scripted(), response_format=Verdict)
    with pytest.raises(InputError, match="takes no `choices`"):
        graph.invoke({**TASK, "choices": ["Yes", "No"]})
    assert not model.calls


def test_a_parent_graph_hands_over_its_documents_and_gets_the_verdict():
    class State(MessagesState):
        documents: list[Document]
        structured_response: Verdict
        assurance: str

    model = Scripted(worker=answering({"sign": False}))
    parent = StateGraph(State).add_node(
        "judge", create_deliberation(model, response_format=Verdict)
    )
    graph = parent.add_edge(START, "judge").compile(checkpointer=InMemorySaver())
    documents = [Document("The fee is 5.")]
    output = graph.invoke({"messages": [("user", "Sign?")], "documents": documents}, THREAD)
    assert (output["structured_response"], output["assurance"]) == (Verdict(sign=False), "agreed")
    assert output["documents"] == documents and "The fee is 5." in model.calls[0].text


@pytest.mark.parametrize("wire", ["gemini", "openai", "anthropic", "ollama"])
def test_a_whole_debate_in_a_format_goes_through_each_real_client(wire):
    no = {"sign": False, "risks": [{"clause": "A.3", "why": "It has no upper limit."}]}
    handlers = {
        "worker": {"answer": {"sign": True}},
        "critique": objecting(quote="without ... limit", alternative=no),
        "ruling": lambda call: {
            "choice": next(name for name, shown in call.candidates.items() if "false" in shown),
            "upheld": call.objections,
        },
    }

    def script(messages, schema):
        return reply_to(Call(tuple(message["content"] for message in messages), schema), handlers)

    with Loopback(script) as server:
        graph = create_deliberation(server.model(wire), response_format=Verdict)
        output = graph.invoke({**TASK, "documents": ["Liable without any limit."]})
    assert output["structured_response"] == Verdict(**no)
    if wire == "anthropic":  # one cached block, which every role shares
        (block,) = {json.dumps(request.body["system"][0]) for request in server.requests}
        assert "without any limit" in block and "cache_control" in block
