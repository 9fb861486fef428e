"""Converts a Llama or SmolLM3 safetensors checkpoint to a quantised GGUF file."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  # pyright: ignore[reportUnusedImport]  (gives numpy bfloat16)
import numpy as np
from safetensors import safe_open

from ...state.errors import InputError

Quant = gguf.GGMLQuantizationType
# Wraps the list of tensors while they are converted, as `tqdm` does.
Progress = Callable[[list[Any]], Iterable[Any]]

# Smaller models lose too much at 4 bits; larger ones are too slow on a CPU at 8.
FOUR_BIT_FROM_BYTES = 2 * 10**9
_ADVICE = "Use a GGUF build of it instead: local:OWNER/REPO/FILE.gguf"
_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}


def check_convertible(config: dict[str, Any], name: str) -> None:
    """Refuse a checkpoint that this converter would turn into a wrong model."""
    if (kind := config.get("model_type")) not in _ARCHITECTURES:
        raise InputError(
            f"{name} is a {kind!r} model, and only 'llama' and 'smollm3' convert. {_ADVICE}"
        )
    if config.get("no_rope_layer_interval", 4) != 4:  # llama.cpp knows no other
        raise InputError(f"{name} skips rotation in layers that do not convert. {_ADVICE}")
    if _rope(config).get("rope_type", _rope(config).get("type", "default")) not in (
        "llama3",
        "default",
    ):
        raise InputError(f"{name} uses a rope scaling that does not convert. {_ADVICE}")


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 keeps in one key what earlier releases kept in two."""
    earlier = {
        "rope_theta": config.get("rope_theta") or 10_000,
        **(config.get("rope_scaling") or {}),
    }
    return earlier | (config.get("rope_parameters") or {})


def convert(folder: Path, output: Path, name: str, progress: Progress) -> None:
    """Write the checkpoint in `folder` to `output` as GGUF."""
    config = json.loads((folder / "config.json").read_text("utf-8"))
    check_convertible(config, name)
    shards = sorted(folder.glob("model*.safetensors"))
    if not shards:
        raise InputError(f"{name} has no model*.safetensors file.")
    large = sum(shard.stat().st_size for shard in shards) >= FOUR_BIT_FROM_BYTES

    writer = gguf.GGUFWriter(output, config["model_type"], use_temp_file=True)
    writer.add_name(name)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_file_type(
        gguf.LlamaFileType.MOSTLY_Q4_0 if large else gguf.LlamaFileType.MOSTLY_Q8_0
    )
    _add_shape(writer, config)
    _add_tokenizer(writer, folder, config, name)

    names = gguf.get_tensor_name_map(
        _ARCHITECTURES[config["model_type"]], config["num_hidden_layers"]
    )
    for source, weight in _tensors(shards, progress):
        target = names.get_name(source, try_suffixes=(".weight", ".bias"))
        if target is None:
            raise InputError(f"{name} has a tensor that Llama models do not: {source}")
        if "q_proj" in source:
            weight = _interleave_rotary(weight, config["num_attention_heads"])
        elif "k_proj" in source:
            weight = _interleave_rotary(weight, _kv_heads(config))
        quant = _quant_for(target, weight, large)
        writer.add_tensor(target, gguf.quantize(weight, quant), raw_dtype=quant)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _quant_for(target: str, weight: np.ndarray, large: bool) -> Quant:
    if weight.ndim == 1 or weight.shape[-1] % 32:
        return Quant.F32
    return Quant.Q4_0 if large and target.startswith("blk.") else Quant.Q8_0


def _tensors(shards: list[Path], progress: Progress) -> Iterator[tuple[str, np.ndarray]]:
    listing: list[tuple[Path, str]] = []
    for shard in shards:
        with safe_open(shard, "numpy") as tensors:
            listing += [(shard, key) for key in list(tensors.keys()) if "rotary_emb" not in key]
    for shard, key in progress(listing):
        with safe_open(shard, "numpy") as tensors:
            yield key, tensors.get_tensor(key).astype(np.float32)


def _kv_heads(config: dict[str, Any]) -> int:
    return config.get("num_key_value_heads") or config["num_attention_heads"]


def _interleave_rotary(weight: np.ndarray, heads: int) -> np.ndarray:
    """Pair each head's two rotary halves row by row, the order that llama.cpp reads."""
    halves = weight.reshape(heads, 2, weight.shape[0] // heads // 2, *weight.shape[1:])
    return halves.swapaxes(1, 2).reshape(weight.shape)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    scaling = _rope(config)
    base = float(scaling["rope_theta"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(_kv_heads(config))
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_freq_base(base)
    writer.add_rope_dimension_count(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if scaling.get("rope_type") == "llama3":
        writer.add_tensor("rope_freqs.weight", _llama3_rope_factors(scaling, base, head_size))


def _llama3_rope_factors(scaling: dict[str, Any], base: float, head_size: int) -> np.ndarray:
    """How much each rotary frequency is slowed: the long waves fully, the short not at all."""
    wavelengths = 2 * np.pi * base ** (np.arange(0, head_size, 2) / head_size)
    turns = scaling["original_max_position_embeddings"] / wavelengths
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    kept = np.clip((turns - low) / (high - low), 0, 1)
    return (1 / ((1 - kept) / scaling["factor"] + kept)).astype(np.float32)


def _add_tokenizer(
    writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], name: str
) -> None:
    size, path = config["vocab_size"], folder / "tokenizer.json"
    tokenizer = json.loads(path.read_text("utf-8")) if path.exists() else {}
    splitter = json.dumps(tokenizer.get("pre_tokenizer"))
    if "ByteLevel" in splitter and '"Digits"' in splitter:
        family = "smollm"
    elif "ByteLevel" in splitter and r"\\p{N}{1,3}" in splitter:
        family = "smaug-bpe" if config["model_type"] == "smollm3" else "llama-bpe"
    else:
        raise InputError(
            f"{name} has a tokenizer that does not convert (SmolLM's and Llama 3's do). {_ADVICE}"
        )
    tokens = [f"[PAD{index}]" for index in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for token, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
