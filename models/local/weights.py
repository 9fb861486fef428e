"""Finds the GGUF file behind a `local:` name, downloading and converting it the first time."""

import hashlib
import json
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache
from platformdirs import user_cache_path
from tqdm import tqdm

from ...state.errors import InputError
from ..faults import redact

# Best first, for a repository that offers several.
QUANTISATIONS = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+\.gguf))?")
_SHARD = re.compile(r"(.+)-\d{5}-of-(\d{5})\.gguf")
_CHECKPOINT_FILE = re.compile(
    r"model[^/]*\.safetensors|chat_template\.jinja|"
    r"(tokenizer|tokenizer_config|special_tokens_map|generation_config)\.json"
)


class _Progress(tqdm):
    """A bar on stderr that also shows in a log, where it is redrawn seldom."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options.pop("name", None)
        interval = 0.2 if sys.stderr.isatty() else 10
        fixed = {"file": sys.stderr, "disable": False, "mininterval": interval}
        super().__init__(*args, **options | fixed)


def cache_folder() -> Path:
    return user_cache_path("tachava") / "models"


def find_weights(name: str) -> Path:
    """The GGUF file of a name, which is downloaded only if it is not on this machine yet."""
    try:
        path = _find(name)
        with path.open("rb") as file:
            is_gguf = file.read(4) == b"GGUF"
    except InputError:
        raise
    except Exception as error:
        # The hub's client, the disk and a damaged checkpoint each fail in many ways.
        cause = " ".join(redact(f"{type(error).__name__}: {error}").split())[:300]
        raise InputError(
            f"The weights of local:{name} cannot be had ({cause}). "
            "Check the name, the network and the free disk space, or choose another model."
        ) from None
    if not is_gguf:
        raise InputError(f"{path} is not a GGUF file.")
    return path


def _find(name: str) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        return path.absolute()
    if path.is_dir():
        return _from_folder(path.resolve())
    match = _HUB_NAME.fullmatch(name)
    if match is None or match[1].endswith(".gguf"):
        raise InputError(
            f"local:{name} names no file or folder here. Give a GGUF file, a checkpoint's folder, "
            "or OWNER/REPO or OWNER/REPO/FILE.gguf on the Hugging Face hub."
        )
    return _download_gguf(match[1], match[2]) if match[2] else _from_repository(match[1])


def _from_folder(folder: Path) -> Path:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    if chosen := _choose_gguf([path.name for path in files]):
        return folder / chosen
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} holds neither a GGUF file nor a checkpoint's config.json.")
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    digest = hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]
    return _converted(cache_folder() / f"{folder.name}-{digest}.gguf", folder.name, lambda: folder)


def _from_repository(repo: str) -> Path:
    stem = repo.replace("/", "--")
    converted, choice = cache_folder() / f"{stem}.gguf", cache_folder() / f"{stem}.choice"
    if converted.exists():
        return converted
    with suppress(FileNotFoundError):
        if chosen := choice.read_text("utf-8"):
            return _download_gguf(repo, chosen)
    files = HfApi().list_repo_files(repo)
    if chosen := _choose_gguf(files):
        path = _download_gguf(repo, chosen)
        choice.parent.mkdir(parents=True, exist_ok=True)
        choice.write_text(chosen, "utf-8")
        return path
    if "config.json" not in files or not any(file.endswith(".safetensors") for file in files):
        raise InputError(f"{repo} holds neither a GGUF file nor a safetensors checkpoint.")
    return _converted(converted, repo, lambda: _download_checkpoint(repo, files))


def _choose_gguf(files: list[str]) -> str | None:
    def rank(file: str) -> tuple[int, str]:
        ranks = (index for index, kind in enumerate(QUANTISATIONS) if kind in file.lower())
        return next(ranks, len(QUANTISATIONS)), file

    # An mmproj file is a vision adapter, not a model.
    models = [file for file in files if file.endswith(".gguf") and "mmproj" not in file]
    return min(models, key=rank, default=None)


def _download_gguf(repo: str, file: str) -> Path:
    parts = [file]
    if shard := _SHARD.fullmatch(file):
        parts = [f"{shard[1]}-{n:05}-of-{shard[2]}.gguf" for n in range(1, int(shard[2]) + 1)]
    paths: list[Path] = []
    for part in parts:
        cached = try_to_load_from_cache(repo, part)
        paths.append(Path(cached) if isinstance(cached, str) else _download(repo, part))
    return paths[0]


def _download_checkpoint(repo: str, files: list[str]) -> Path:
    from .convert import check_convertible

    config = _download(repo, "config.json")
    check_convertible(json.loads(config.read_text("utf-8")), repo)  # before gigabytes are fetched
    for file in filter(_CHECKPOINT_FILE.fullmatch, files):
        _download(repo, file)
    return config.parent


def _download(repo: str, file: str) -> Path:
    return Path(hf_hub_download(repo, file, tqdm_class=_Progress))  # pyright: ignore[reportArgumentType, reportCallIssue]


def _converted(target: Path, name: str, fetch: Callable[[], Path]) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for another process that is preparing {name}.", file=sys.stderr)
        lock.acquire()
    try:
        if not target.exists():
            print(f"Preparing {name}. This happens once.", file=sys.stderr)
            _convert(fetch(), target, name)
    finally:
        lock.release()
    return target


def _convert(folder: Path, target: Path, name: str) -> None:
    from .convert import convert

    unfinished = target.with_suffix(".partial")
    try:
        convert(
            folder, unfinished, name, partial(_Progress, desc="Converting to GGUF", unit=" tensors")
        )
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
