"""The converter and the embedded runtime, on a tiny Llama with random weights."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
import pytest
from huggingface_hub import constants
from langchain_core.messages import HumanMessage, SystemMessage
from safetensors.numpy import save_file

from tachava.models import replies
from tachava.models.local import chat_model, convert, machine, weights
from tachava.state.errors import InputError, PauseRun

WIDTH, CONTEXT = 32, 1024
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CHOICE = {
    "title": "Choice",
    "type": "object",
    "properties": {"x": {"enum": list("abcdefgh")}},
    "required": ["x"],
    "additionalProperties": False,
}


def write_checkpoint(folder):
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*SPECIAL, *map(chr, printable), *map(chr, range(256, 512 - len(printable))), "zz"]
    files = {
        "config.json": {
            "model_type": "llama",
            "vocab_size": len(tokens),
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "max_position_embeddings": CONTEXT,
            "rms_norm_eps": 1e-5,
            "bos_token_id": 1,
            "eos_token_id": 2,
        },
        "tokenizer.json": {
            "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
            "model": {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": ["z z"]},
            "added_tokens": [
                {"id": n, "content": token, "special": True} for n, token in enumerate(SPECIAL)
            ],
        },
        "tokenizer_config.json": {"chat_template": TEMPLATE},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    shapes = {"embed_tokens": (len(tokens), WIDTH), "norm": (WIDTH,)}
    shapes |= {f"layers.0.{n}_layernorm": (WIDTH,) for n in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{n}_proj": (WIDTH, WIDTH) for n in "qkvo"}
    shapes |= {f"layers.0.mlp.{n}_proj": (WIDTH, WIDTH) for n in ("gate", "up", "down")}
    random = np.random.default_rng(0)
    tensors = {
        f"model.{name}.weight": random.normal(0, 0.1, shape).astype(np.float16)
        for name, shape in shapes.items()
    }
    save_file(tensors, folder / "model.safetensors")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    write_checkpoint(folder)
    return folder


@pytest.fixture(scope="module")
def tiny(checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf") / "tiny.gguf"
    convert.convert(checkpoint, path, "tiny", iter)
    return path


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch, isolated):
    """An empty cache, and a hub on loopback whose one repository holds `hub.files`."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *args):
            pass

        def do_GET(self):
            server.paths.append(self.path)
            path = self.path.partition("?")[0]
            content = server.files.get(path.removeprefix("/owner/repo/resolve/main/"))
            if path == "/api/models/owner/repo/tree/main":
                listing = [{"type": "file", "path": n, "size": 1, "oid": "0"} for n in server.files]
                content = json.dumps(listing).encode()
            self.send_response(404 if content is None else 200)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", hashlib.sha1(content or b"").hexdigest())
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content or b"")

        do_HEAD = do_GET

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.paths = {}, []
    url = f"http://127.0.0.1:{server.server_port}"
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(weights, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setenv(machine.THREADS_VARIABLE, "1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_even_random_weights_reply_in_the_schema_and_follow_the_seed(tiny, start):
    run = start(f"local:{tiny}", max_cost=1)
    first, again = ([run.ask(schema=CHOICE, seed=n).data["x"] for n in range(6)] for _ in range(2))
    assert first == again and len(set(first)) > 1
    usage = run.meter.usage()
    assert usage["cost_usd"] == 0.0 and usage["input_tokens"] > usage["output_tokens"] > 0


def test_replies_waste_no_tokens_on_indentation(tiny):
    reply = chat_model.load(tiny, "tiny").invoke("hi", response_schema=CHOICE, seed=0)
    assert reply.content == json.dumps(json.loads(reply.content))


def test_a_reply_that_is_cut_off_gets_more_room(tiny, start):
    assert start(f"local:{tiny}").ask(schema=CHOICE, max_tokens=3).data["x"] in "abcdefgh"


def test_samples_share_their_decoding_although_the_template_adds_a_line_break():
    token = {"token": "{}", "top_probs": [{"token": "{}", "prob": 1.0}]}
    choices = [
        {"delta": {"content": "\n"}},
        {"delta": {"content": "{}"}, "logprobs": {"content": [token]}},
    ]
    reply = chat_model._join([{"choices": [choice]} for choice in choices])
    assert (reply.text, reply.drawn) == ("{}", [("{}", {"{}": 1.0})])


def test_a_prompt_beyond_the_context_is_a_red_flag(tiny, start):
    run = start(f"local:{tiny}")
    assert run.ask(text="a" * 2 * CONTEXT, schema=CHOICE).flag == replies.OVERFLOW
    assert run.ask(schema=CHOICE).data


def test_alternating_roles_do_not_read_their_prefixes_again(tiny):
    model = chat_model.load(tiny, "tiny")

    def cached_tokens(role, step):
        reply = model.invoke([SystemMessage(role * 200), HumanMessage(step)], max_tokens=1)
        return reply.usage_metadata["input_token_details"]["cache_read"]

    assert all(cached_tokens(role, "one") < 200 for role in "pwac")
    assert all(cached_tokens(role, "two") >= 200 for role in "pwac")


def test_a_call_that_times_out_is_cancelled_and_frees_the_slot(tiny, start, monkeypatch):
    class Endless:
        def handle_chat_completions(self, body, receive):
            while not receive({"choices": []}):
                threading.Event().wait(0.01)

    with monkeypatch.context() as patch:
        patch.setattr(chat_model.load(tiny, "tiny").runtime, "_server", Endless())
        with pytest.raises(PauseRun, match="no reply within"):
            start(f"local:{tiny}", timeout=0.1, retries=0).ask(schema=CHOICE)
    assert start(f"local:{tiny}", timeout=30, retries=0).ask(schema=CHOICE).data


def test_a_damaged_file_is_bad_input(tiny, tmp_path, start):
    path = tmp_path / "bad.gguf"
    for content, message in [(b"<html>", "not a GGUF"), (tiny.read_bytes()[:999], "cannot load")]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            start(f"local:{path}").ask()


def test_a_bad_thread_count_is_bad_input(monkeypatch):
    monkeypatch.setenv(machine.THREADS_VARIABLE, "many")
    with pytest.raises(InputError, match="TACHAVA_LOCAL_THREADS"):
        machine.thread_count()


def test_a_folder_is_converted_again_only_when_it_changes(checkpoint, tmp_path, capsys):
    folder = shutil.copytree(checkpoint, tmp_path / "copy")
    path = weights.find_weights(str(folder))
    assert len(gguf.GGUFReader(path).tensors) == 11
    assert "Converting" in capsys.readouterr().err
    assert weights.find_weights(str(folder)) == path
    assert capsys.readouterr().err == ""
    (folder / "config.json").write_text((folder / "config.json").read_text() + "\n")
    assert weights.find_weights(str(folder)) != path


def test_an_interrupted_conversion_leaves_no_model_behind(checkpoint, tmp_path, monkeypatch):
    def interrupted(folder, output, name, progress):
        output.write_bytes(b"GGUF")
        raise KeyboardInterrupt

    monkeypatch.setattr(convert, "convert", interrupted)
    with pytest.raises(KeyboardInterrupt):
        weights.find_weights(str(checkpoint))
    assert {path.suffix for path in (tmp_path / "cache").iterdir()} <= {".lock"}


@pytest.mark.parametrize("name", ["owner/repo", "owner/repo/m-Q4_K_M.gguf"])
def test_a_gguf_on_the_hub_is_fetched_once(name, hub, tiny):
    hub.files = {"m-F16.gguf": b"no", "m-Q4_K_M.gguf": tiny.read_bytes(), "mmproj.gguf": b"no"}
    path = weights.find_weights(name)
    assert path.read_bytes() == tiny.read_bytes()
    hub.paths.clear()
    assert weights.find_weights(name) == path
    assert hub.paths == []


def test_every_part_of_a_split_gguf_is_fetched(hub):
    hub.files = {f"m-0000{n}-of-00002.gguf": b"GGUF%d" % n for n in (1, 2)}
    path = weights.find_weights("owner/repo")
    assert path.name == "m-00001-of-00002.gguf"
    assert {part.name for part in path.parent.iterdir()} == set(hub.files)


def test_a_checkpoint_on_the_hub_needs_no_network_once_converted(hub, checkpoint, capsys):
    hub.files = {path.name: path.read_bytes() for path in checkpoint.iterdir()}
    path = weights.find_weights("owner/repo")
    output = capsys.readouterr()
    assert "model.safetensors" in output.err and output.out == ""
    hub.paths.clear()
    assert weights.find_weights("owner/repo") == path
    assert hub.paths == []


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub):
    hub.files = {"config.json": b'{"model_type": "bert"}', "model.safetensors": b""}
    with pytest.raises(InputError, match="only 'llama' and 'smollm3' convert"):
        weights.find_weights("owner/repo")
    assert not any("safetensors" in path for path in hub.paths)


@pytest.mark.parametrize("name", ["owner/other", "owner/repo/other.gguf"])
def test_a_name_that_the_hub_lacks_is_bad_input(name):
    with pytest.raises(InputError, match="cannot be had"):
        weights.find_weights(name)
