"""A configured server with authentication, driven through the SDK as Studio drives it."""

import json
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from dev_server import ROOT, dev_server
from langchain_core.documents import Document
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import AuthenticationError, NotFoundError, PermissionDeniedError
from loopback import Loopback
from scripted import Call, reading, reply_to

from tachava import SolverOutput

pytestmark = pytest.mark.xdist_group("server")

STOCK = {
    "Look up the free stock of M8": 'free_stock(item="M8")',
    "Put 12 of M8 on hold": 'hold = reserve(item="M8", count=12)',
    "Ship that hold": 'ship(hold_id=hold["id"])',
}
THREE = {"steps": ["Add 1", "Add 20", "Add 300"]}
ROWS = "{task: Route it., for_each: rows.csv, outputs: {team: [billing, tech]}}"
OFFER = """
models: {{cheap: "{cheap}", dear: "{dear}"}}
jobs: {{plain: plain.yaml, stock: stock.yaml, rows: rows.yaml, long_state: long.json}}
questions:
  plain: {{}}
  contract:
    system_prompt: Advise the buyer.
    response_format: contract_review:Verdict
    verifiers: [contract_review:within_budget]
    tools: [stock_tools:free_stock]
caps: {{workers: 4, max_calls: 5000, margin: 5}}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, slow = tmp_path_factory.mktemp("server"), threading.Event()

    def script(messages, schema):
        call = Call(tuple(message["content"] for message in messages), schema)
        time.sleep(0.05 * slow.is_set())
        if "row_1" in schema["properties"]:
            return reply_to(call, {"worker": {"row_1": {"team": "tech"}}})
        if "Advise the buyer." in call.text:
            verdict = {"sign": "Refused" not in call.last, "yearly_fees": 40_000, "advice": "Hm."}
            look = {"lookups": ['free_stock(item="M8")'] * ("Looked up" not in call.last)}
            return reply_to(call, {"worker": {"answer": verdict, **look}})
        return reply_to(call, {"worker": lambda call: reading(STOCK)(call) or "42"})

    for name in ("auth.py", "contract_review.py", "stock.yaml", "stock_tools.py"):
        shutil.copy(ROOT / "examples" / name, folder)
    (folder / "plain.yaml").write_text("state: {value: 0}")
    notes = {f"note_{number}": "x" * 200 for number in range(15)}
    (folder / "long.json").write_text(json.dumps({"state": {"value": 0, **notes}}))
    (folder / "rows.csv").write_text("text\nNo login\nA crash\n")
    (folder / "rows.yaml").write_text(ROWS)
    env = {"TACHAVA_SERVER": "server.yaml", "TACHAVA_TOKENS": "north:key-1,south:key-2"}
    auth = {"path": "auth.py:auth", "disable_studio_auth": True}
    with Loopback(script) as model:
        names = {name: model.model("openai", name) for name in ("cheap", "dear")}
        (folder / "server.yaml").write_text(OFFER.format(**names))
        with dev_server(folder, env, auth=auth) as url:
            yield SimpleNamespace(url=url, folder=folder, requests=model.requests, slow=slow)
    assert "BlockingError" not in (folder / "server.log").read_text()


def client_of(server, token):
    return get_sync_client(url=server.url, api_key=None, headers={"Authorization": token})


@pytest.fixture
def client(server):
    server.requests.clear()
    with client_of(server, "Bearer key-1") as client:
        yield client


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]


def assistants(client):
    return {found["graph_id"]: found["assistant_id"] for found in client.assistants.search()}


def after_step(client, thread, count):
    history = client.threads.get_history(thread, limit=100)
    return next(
        state
        for state in reversed(history)
        if state["next"] == ["work"] and state["values"].get("step_count") == count
    )


def test_every_field_of_every_schema_is_described(client):
    found = assistants(client)
    assert found.keys() == {"solve", "deliberate", "vote"}
    for assistant in found.values():
        schemas = client.assistants.get_schemas(assistant)
        assert "header" in schemas["state_schema"]["properties"]
        for kind, key in (("input", "task"), ("output", "usage"), ("context", "margin")):
            fields = schemas[f"{kind}_schema"]["properties"]
            assert key in fields
            assert [name for name in fields if not fields[name].get("description")] == []
        assert schemas["context_schema"]["properties"]["model"]["enum"] == ["cheap", "dear"]


def test_each_graph_has_a_description_of_its_own(client):
    described = {found["graph_id"]: found["description"] for found in client.assistants.search()}
    assert "step by step" in described["solve"]
    assert "by debate" in described["deliberate"]
    assert "drawing samples" in described["vote"]


def test_each_graph_offers_only_the_settings_that_it_uses(client):
    offered = {
        name: client.assistants.get_schemas(assistant)["context_schema"]["properties"].keys()
        for name, assistant in assistants(client).items()
    }
    assert offered["vote"] < offered["deliberate"] - {"personas"} < offered["solve"]
    assert offered["deliberate"] - offered["vote"] == {
        "workers",
        "advocates",
        "rounds",
        "job",
        "personas",
    }
    of_steps = {"checks", "actions_per_call", "max_repairs", "max_disagreement"}
    assert offered["solve"] - offered["deliberate"] == {*of_steps, "rows_per_call", "reuse"}


def test_a_question_on_documents_is_debated_with_the_operators_format_and_checks(client, server):
    document = Document("The fee is 40,000.", metadata={"source": "offer.pdf"})
    context = {
        "job": "contract",
        "system_prompt": "Be brief.",
        "personas": {"worker": ["A clerk."]},
    }
    given = {"task": "Sign?", "documents": [document, "A side letter."]}
    output = client.runs.wait(None, "deliberate", input=given, context=context)
    assert output["structured_response"] == {"sign": False, "yearly_fees": 40_000, "advice": "Hm."}
    assert "above the budget" in output["messages"][-1]["content"]
    for request in server.requests:
        told = request.messages[0]["content"]
        assert '"offer.pdf">\nThe fee' in told and "Advise the buyer.\n\nBe brief." in told
    assert "A clerk." in server.requests[0].messages[-1]["content"]
    assert "Looked up: free_stock" in server.requests[-1].messages[-1]["content"]


def test_a_caller_has_no_more_personas_than_the_cap_on_agents(client, server):
    context = {"personas": {"worker": ["A clerk."] * 5}}
    with pytest.raises(Exception, match="allows 4 workers"):
        client.runs.wait(None, "deliberate", input={"task": "Sign?"}, context=context)
    assert not server.requests


def test_drawing_shows_the_roles_the_interrogation_cycle_and_repair(client):
    drawn = client.assistants.get_graph(assistants(client)["solve"], xray=True)
    edges = {(edge["source"], edge["target"]) for edge in drawn["edges"]}
    way = ["worker", "screen", "advocate", "world_model", "verifier", "interrogate", "testify"]
    assert {*zip(way, [*way[1:], "world_model"], strict=True)} <= edges
    assert {("verifier", "consolidator"), ("work", "repair"), ("repair", "work")} <= edges


def test_chat_gets_one_reply_and_streams_progress(client, thread):
    chat = {"messages": [{"role": "user", "content": "Add 10, multiply by 2"}]}
    parts = list(client.runs.stream(thread, "solve", input=chat, stream_mode=["custom", "values"]))
    steps = [p.data["state"] for p in parts if p.event == "custom" and p.data["event"] == "step"]
    assert steps == ["value = 10", "value = 20"]
    assert [message["content"] for message in parts[-1].data["messages"]][1:] == ["20"]


def test_events_mode_outlasts_the_servers_recursion_limit(client, thread):
    given = {"steps": ["Add 1"] * 30}
    context = {"strategy": "single"}
    list(client.runs.stream(thread, "solve", input=given, context=context, stream_mode="events"))
    assert client.threads.get_state(thread)["values"]["result"] == {"value": 30}


def test_approval_interrupts_and_resumes(client, thread, server):
    def holds():
        with closing(sqlite3.connect(server.folder / "stock.db")) as db:
            return db.execute("SELECT count, state FROM holds").fetchall()

    paused = client.runs.wait(thread, "solve", input={}, context={"job": "stock"})
    assert (paused["status"], holds()) == ("paused", [(12, "held")])
    assert paused["__interrupt__"][0]["value"]["call"] == "ship(hold_id=1)"
    done = client.runs.wait(thread, "solve", command={"resume": {"approve": True}})
    assert (done["status"], holds()) == ("succeeded", [(12, "sent")])


def test_replay_goes_on_from_an_earlier_checkpoint(client, thread, server):
    client.runs.wait(thread, "solve", input=THREE, context={"strategy": "vote"})
    server.requests.clear()
    again = client.runs.wait(
        thread, "solve", checkpoint=after_step(client, thread, 1)["checkpoint"]
    )
    assert (again["result"], again["step_count"]) == ({"value": 321}, 3)
    asked = {seen.messages[-1]["content"].rpartition("Step: ")[2] for seen in server.requests}
    assert "Add 20" in asked and "Add 1" not in asked


def test_edit_of_state_goes_on_from_that_point(client, thread):
    client.runs.wait(thread, "solve", input=THREE)
    then = after_step(client, thread, 1)
    edit = {"belief": then["values"]["belief"].replace("1", "5000")}
    edited = client.threads.update_state(thread, edit, checkpoint=then["checkpoint"])
    result = client.runs.wait(thread, "solve", checkpoint=edited["checkpoint"])
    assert (result["result"], result["step_count"]) == ({"value": 5320}, 3)


def test_a_voted_step_streams_its_workers(client, thread):
    given, context = {"steps": ["Add 1"]}, {"margin": 3}
    parts = client.runs.stream(thread, "solve", input=given, context=context, stream_mode="updates")
    updates = [part.data for part in parts if part.event == "updates"]
    proposals = [update["worker"]["proposals"][0] for update in updates if "worker" in update]
    assert [proposal["action"] for proposal in proposals] == ["value = value + 1"] * 3
    assert [u["tally"]["votes"] for u in updates if "tally" in u] == [{"value = value + 1": 3}]


def test_a_runs_values_are_only_its_output_while_updates_are_streamed_too(client, thread):
    parts = client.runs.stream(thread, "solve", input=THREE, stream_mode=["updates", "values"])
    keys = {key for part in parts if part.event == "values" for key in part.data}
    assert "result" in keys and keys <= SolverOutput.__annotations__.keys()


@pytest.mark.parametrize("job", ["plain", "long_state"])
def test_a_debate_is_stopped_edited_resumed_and_forked(client, thread, server, job):
    def proposing(state, action):
        return {"proposals": [{**said, "action": action} for said in state["values"]["proposals"]]}

    def asked():
        return {seen.schema["title"] for seen in server.requests}

    given = {"steps": [{"do": "Add 1", "critical": True}, "Add 20"]}
    client.runs.wait(
        thread, "solve", input=given, context={"job": job}, interrupt_before=["consolidator"]
    )
    stopped = client.threads.get_state(thread)
    assert (stopped["next"], stopped["values"]["ruling"]) == (["consolidator"], None)
    assert asked() == {"proposal", "critique", "interrogation"}

    client.threads.update_state(thread, proposing(stopped, "value = value + 1000"))
    assert client.runs.wait(thread, "solve")["result"]["value"] == 1020

    history = client.threads.get_history(thread, limit=100)
    earlier = next(state for state in history if "advocate" in state["next"])
    server.requests.clear()
    fork = client.runs.wait(thread, "solve", checkpoint=earlier["checkpoint"])
    assert (fork["result"]["value"], fork["step_count"]) == (21, 2)
    assert "critique" in asked() and "proposal" not in asked()

    edit = proposing(earlier, "value = value + 3000")
    edited = client.threads.update_state(thread, edit, checkpoint=earlier["checkpoint"])
    assert (
        client.runs.wait(thread, "solve", checkpoint=edited["checkpoint"])["result"]["value"]
        == 3020
    )


def test_cancelling_a_run_stops_its_model_calls(client, thread, server):
    server.slow.set()
    run = client.runs.create(thread, "solve", input={"steps": ["Add 1"] * 1500})["run_id"]
    while len(server.requests) < 20:
        assert client.runs.get(thread, run)["status"] in ("pending", "running")
        time.sleep(0.1)
    client.runs.cancel(thread, run, wait=True)
    server.slow.clear()
    cancelled_at = len(server.requests)
    # A whole other run gives a thread that was left behind the time to show itself.
    client.runs.wait(None, "vote", input={"task": "Six sevens?"}, context={"model": "dear"})
    assert sum(seen.model == "cheap" for seen in server.requests) <= cancelled_at + 5
    assert client.runs.get(thread, run)["status"] == "interrupted"


def test_run_keeps_to_the_model_that_it_began_with(client, thread, server):
    context = {"model": "dear", "max_calls": 4}
    assert client.runs.wait(thread, "solve", input=THREE, context=context)["status"] == "paused"
    done = client.runs.wait(thread, "solve", command={"resume": True}, context={"max_calls": 99})
    assert (done["result"], {seen.model for seen in server.requests}) == ({"value": 321}, {"dear"})


@pytest.mark.parametrize(
    "context", [{"model": "openai:other"}, {"job": "stock.yaml"}, {"workers": 5}]
)
def test_context_outside_the_offer_is_refused(client, thread, server, context):
    with pytest.raises(Exception, match=next(iter(context))):
        client.runs.wait(thread, "solve", input=THREE, context=context)
    assert server.requests == []


def test_thread_cannot_go_on_with_the_state_of_another(client, thread, server):
    client.runs.wait(thread, "solve", input=THREE)
    other = client.threads.create()["thread_id"]
    client.runs.wait(other, "solve", input=THREE)
    then = after_step(client, other, 1)
    edit = {"header": client.threads.get_state(thread)["values"]["header"]}
    edited = client.threads.update_state(other, edit, checkpoint=then["checkpoint"])
    with pytest.raises(Exception, match="belongs to another thread"):
        client.runs.wait(other, "solve", checkpoint=edited["checkpoint"])


def test_one_callers_memory_never_answers_another(server):
    def decided_by(token):
        with client_of(server, token) as caller:
            thread = caller.threads.create()["thread_id"]
            return caller.runs.wait(thread, "solve", input={}, context={"job": "rows"})[
                "decided_by"
            ]

    found = [decided_by(f"Bearer key-{owner}") for owner in (1, 1, 2, 2)]
    assert found == [{"vote": 2}, {"memory": 2}] * 2


def test_journals_are_not_served(client):
    with pytest.raises(NotFoundError):
        client.store.list_namespaces()


@pytest.mark.parametrize("token", ["Bearer", "Bearer key-3", "key-1"])
def test_caller_without_a_valid_token_is_turned_away(server, token):
    with client_of(server, token) as stranger, pytest.raises(AuthenticationError):
        stranger.runs.create(None, "vote", input={"task": "Six sevens?"})


def test_owner_reaches_no_thread_of_another_and_changes_no_assistant(client, thread, server):
    with client_of(server, "Bearer key-2") as other:
        assert thread not in [found["thread_id"] for found in other.threads.search()]
        with pytest.raises(NotFoundError):
            other.threads.get_state(thread)
        with pytest.raises(NotFoundError):
            other.runs.create(thread, "solve", input=THREE)
        with pytest.raises(PermissionDeniedError):
            other.assistants.update(assistants(other)["solve"], context={"workers": 1})
