"""What reaches a server beside the prompt's text: a sample's mark, cache points, attachments."""

import base64
import json
import threading

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.store.memory import InMemoryStore
from loopback import Fault

from tachava import Settings, create_vote
from tachava.engine.runtime.replay import Replaying
from tachava.engine.runtime.sampler import Sampler
from tachava.models import replies
from tachava.models.ollama_window import length_of
from tachava.models.prices import Tokens
from tachava.models.request import Request
from tachava.models.role_models import RoleModels
from tachava.state.errors import InputError
from tachava.storage.journal import Journal

GOOD = '{"x": 12}'
WIRES = ["gemini", "openai", "ollama", "anthropic"]
SCHEMA = {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}
DATA = base64.b64encode(b"some attached bytes!!").decode()
BLOCKS = {
    "image": {"type": "image", "base64": DATA, "mime_type": "image/png"},
    "pdf": {"type": "file", "base64": DATA, "mime_type": "application/pdf", "filename": "a.pdf"},
    "audio": {"type": "audio", "base64": DATA, "mime_type": "audio/wav"},
    "video": {"type": "video", "base64": DATA, "mime_type": "video/mp4"},
}


def showing(medium, text="What is x?"):
    asked = HumanMessage([BLOCKS[medium], {"type": "text", "text": text}])
    return Request("worker", [SystemMessage("Be brief."), asked], SCHEMA)


@pytest.mark.parametrize("wire", WIRES)
def test_a_caching_proxy_cannot_make_a_vote_of_one_wrong_sample(wire, serve):
    cache = {}

    def gate(seen):
        fresh = Fault("reply", json.dumps({"actions": ["yes" if cache else "no"]}))
        return cache.setdefault(json.dumps(seen.body), fresh)

    server = serve(GOOD, gate=gate)
    result = create_vote(server.model(wire)).invoke({"task": "Is it?", "choices": ["yes", "no"]})
    assert result["answer"] == "yes" and len(cache) == len(server.requests)


@pytest.mark.parametrize("wire", ["gemini", "openai", "anthropic"])
def test_with_no_seed_to_send_only_the_last_line_differs(wire, serve, start):
    refusal = Fault("error", "Unknown field: seed", status=400)
    server = serve(GOOD, gate=lambda seen: refusal if '"seed"' in json.dumps(seen.body) else None)
    run = start(server.model(wire))
    assert all(run.ask(seed=seed).data for seed in (None, None, 5, 5))
    prompts = [tuple(m["content"] for m in seen.messages) for seen in server.requests[-4:]]
    assert len({*prompts}) == 3
    assert len({(system, last.rpartition("\n")[0]) for system, last in prompts}) == 1


def test_a_model_of_any_other_kind_gets_a_different_prompt_for_each_sample(start):
    prompts = set()

    class Other(GenericFakeChatModel):
        def _generate(self, messages, *rest, **options):
            prompts.add(messages[-1].text)
            return super()._generate(messages, *rest, **options)

    run = start(Other(messages=iter([GOOD] * 3)))
    assert all(run.ask().data for _ in range(3)) and len(prompts) == 3


def test_anthropic_caches_the_fixed_part_and_keeps_an_objects_effort(serve, start):
    server = serve(GOOD)
    model = init_chat_model(
        "anthropic:claude-sonnet-5",
        base_url=server.url,
        api_key="none",
        output_config={"effort": "low"},
    )
    messages = [SystemMessage("Rules"), HumanMessage("1?"), AIMessage(GOOD), HumanMessage("2?")]
    closed = {**SCHEMA, "additionalProperties": False}
    assert start(model).gateway.ask(Request("worker", messages, closed)).data
    body = server.requests[0].body
    parts = [body["system"], *(message["content"] for message in body["messages"])]
    assert ["cache_control" in json.dumps(part) for part in parts] == [True, False, True, False]
    assert body["output_config"] == {
        "effort": "low",
        "format": {"type": "json_schema", "schema": closed},
    }


@pytest.mark.parametrize("option", ["cache_control", "output_config"])
def test_a_server_that_lacks_one_of_anthropics_options_is_asked_without(option, serve, start):
    refusal = Fault("error", f"{option}: Extra inputs are not permitted", status=400)
    server = serve(GOOD, gate=lambda seen: refusal if option in json.dumps(seen.body) else None)
    run = start(server.model("anthropic"))
    assert run.ask().data and run.ask().data and len(server.requests) == 3


def test_tokens_that_anthropic_stores_count_as_stored():
    details = {"cache_creation": 0, "ephemeral_5m_input_tokens": 70, "cache_read": 20}
    usage = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    message = AIMessage("", usage_metadata={**usage, "input_token_details": details})
    assert replies.tokens_of(message) == Tokens(100, 5, 20, 70)


@pytest.mark.parametrize(
    ("wire", "media"),
    [
        ("gemini", BLOCKS),
        ("openai", ["image", "pdf", "audio"]),
        ("anthropic", ["image", "pdf"]),
        ("ollama", ["image"]),
    ],
)
def test_attachments_reach_the_server_also_when_the_prompt_is_adapted(wire, media, serve, start):
    refusal = Fault("error", "Unknown field: seed", status=400)
    is_refused = lambda seen: wire != "ollama" and '"seed"' in json.dumps(seen.body)  # noqa: E731
    server = serve(
        lambda messages, schema: GOOD if "JSON" in messages[0]["content"] else "It is 12.",
        gate=lambda seen: refusal if is_refused(seen) else None,
    )
    run = start(server.model(wire))
    assert all(run.gateway.ask(showing(medium)).data for medium in media)
    assert all(DATA in json.dumps(seen.body) for seen in server.requests)
    assert all("What is x?" in seen.messages[-1]["content"] for seen in server.requests)


def test_a_block_that_the_client_cannot_send_is_an_error_at_once(serve, start):
    server = serve(GOOD)
    with pytest.raises(InputError, match="type file not supported"):
        start(server.model("ollama")).gateway.ask(showing("pdf"))
    assert not server.requests


def test_a_rejected_attachment_is_an_error_and_not_taken_for_a_filter(serve, start):
    refusal = Fault("error", "Could not process image", status=400)
    server = serve(GOOD, gate=lambda seen: refusal if DATA in json.dumps(seen.body) else None)
    run = start(server.model("openai"))
    assert run.ask().data
    with pytest.raises(InputError, match="Could not process image"):
        run.gateway.ask(showing("image"))


def test_an_image_takes_room_in_the_window():
    plain = length_of([SystemMessage("Be brief."), HumanMessage("What is x?")])
    assert length_of(showing("image").messages).ample > plain.ample + 1000


def test_a_replay_tells_prompts_apart_by_their_attachments(serve, tmp_path):
    server = serve('{"x": 1}', '{"x": 2}')
    role_models, journal = RoleModels(server.model("openai")), Journal(InMemoryStore(), "run")
    sampler = Sampler(role_models, Settings(seed=1), {}, journal, threading.Event())
    for _ in range(2):
        replay = Replaying(sampler, tmp_path / "replies")
        asked = (showing(medium).messages for medium in ("image", "pdf"))
        found = [replay.ask("step", "vote 0", "worker", own, SCHEMA).data for own in asked]
        assert (found, len(server.requests)) == ([{"x": 1}, {"x": 2}], 2)
