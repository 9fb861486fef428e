"""`tachava finetune`: train a small local model on the steps that runs have verified."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...files.textfile import read_text
from ...models.local import finetune as training
from ...state.errors import InputError
from .. import wording
from ..terminal import put, say

_HOW = "Write it with `tachava export ID --format verified`, or with --format plans."


def finetune(paths: Sequence[str], output: str, base: str | None, epochs: float, seed: int) -> None:
    chats, folder = [chat for path in paths for chat in _chats(path)], Path(output).expanduser()
    if not chats:
        raise InputError("There is nothing to teach. Only a check or a label verifies a step.")
    if not 0 < epochs <= 100:
        raise InputError(f"--epochs cannot be {epochs:g}; it should be above 0 and up to 100.")
    if not training.is_free(folder):
        raise InputError(f"{output} is in use. Name a new folder for the model.")
    training.require_extra()
    base = (base or training.BASE).removeprefix("local:")
    say(f"Teaching {base} {wording.count(len(chats), 'decision')}")
    loss = training.train(chats, base, folder, epochs, seed)
    say(f"The mean loss was {loss:.3f}. Try it on other steps before you rely on it:")
    put([f"local:{folder.resolve()}"])


def _chats(path: str) -> Iterator[training.Chat]:
    for number, text in enumerate(read_text(path).split("\n"), 1):
        if not text.strip():
            continue
        try:
            line = json.loads(text)
            chat = [
                {key: turn[key] + "" for key in ("role", "content")} for turn in line["messages"]
            ]
            is_reply = chat[-1]["role"] == "assistant" and chat[-2]["role"] == "user"
        except (ValueError, LookupError, TypeError):
            line, chat, is_reply = {}, [], False
        if not is_reply:
            raise InputError(f"{path}:{number}: this is not a prompt with its reply. {_HOW}")
        if line.get("verified") is not True:
            raise InputError(f"{path}:{number}: this may only have been agreed on. {_HOW}")
        yield chat
