"""A small embedding model, run by ONNX Runtime."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...state.errors import TachavaError
from ..faults import redact
from .machine import thread_count

VARIABLE = "TACHAVA_EMBEDDINGS"
DEFAULT = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
FILES = ("onnx/model.onnx", "tokenizer.json")


class Unavailable(TachavaError):
    """There is no embedding model. The message says why, and what to do."""


def model_name() -> str:
    return os.environ.get(VARIABLE, "").strip() or DEFAULT


def embedder() -> Callable[[str], np.ndarray]:
    """A function from a text to a vector of length 1. Raises `Unavailable`."""
    found = _loaded(model_name())
    if isinstance(found, str):
        raise Unavailable(found)
    return found


@lru_cache(maxsize=2)
def _loaded(name: str) -> Callable[[str], np.ndarray] | str:
    """The embedder, or why there is none. A failure is cached, to spare another network wait."""
    if name == "none":
        return f"{VARIABLE} is none"
    try:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation
    except ImportError:
        return 'the extra for it is not installed: pip install ".[embeddings]"'
    try:
        model, vocabulary = (_file(name, file) for file in FILES)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session: Any = onnxruntime.InferenceSession(model, options)
        tokenizer = Tokenizer.from_file(vocabulary)
    except Exception as error:  # the hub's client and the runtime each fail in many ways
        return f"{name} cannot be had ({' '.join(redact(str(error)).split())[:120]})"
    tokenizer.padding, tokenizer.truncation = None, Truncation(MOST_TOKENS)
    compiled, wanted = tokenizer.compile(), {given.name for given in session.get_inputs()}

    def embed(text: str) -> np.ndarray:
        ids = np.array([compiled.encode(text[: 20 * MOST_TOKENS]).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = session.run(None, {key: given[key] for key in wanted})[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)

    return embed


def _file(name: str, file: str) -> str:
    """The path of a model's file, which is downloaded only if it is not on this machine yet."""
    if Path(name).is_dir():
        return str(Path(name, file))
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, file)
    return cached if isinstance(cached, str) else hf_hub_download(name, file)
