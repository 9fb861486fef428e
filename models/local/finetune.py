"""Trains a small model on chats with LoRA, and saves it whole, in a form that `local:` loads."""

import hashlib
import json
import random
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...state.errors import InputError

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK, LEARNING_RATE, BATCH, SAVE_EVERY = 32, 5e-4, 1, 25
# Chats that differ only in their last exchange are joined, since their opening is most of each.
JOINED, JOINED_CHARACTERS = 8, 4000
# Adapters on the wide layers too would make training on a processor far slower.
_ATTENTION = ["q_proj", "v_proj", "o_proj"]
_CHECKPOINTS = "checkpoints-"
_OURS = f"{_CHECKPOINTS}{'[0-9a-f]' * 12}"  # a glob that none of the user's folders matches

Chat = list[dict[str, str]]


def require_extra() -> None:
    if not all(map(find_spec, ("torch", "trl", "peft", "gguf"))):
        raise InputError('Fine-tuning needs an extra: pip install ".[finetune]"')


def is_free(folder: Path) -> bool:
    """Whether the folder is empty, or holds only the checkpoints of a stopped training."""
    if not folder.exists():
        return True
    return folder.is_dir() and all(own.match(_OURS) for own in folder.iterdir())


def joined(chats: Sequence[Chat], seed: int) -> Iterator[tuple[Chat, Chat]]:
    """Each opening that chats share, with several of the exchanges that follow it."""
    groups: dict[str, list[Chat]] = {}
    for chat in random.Random(seed).sample(chats, len(chats)):
        own = groups.setdefault(json.dumps(chat[:-2]), [[]])
        size = sum(len(message["content"]) for message in (*own[-1], *chat[-2:]))
        if own[-1] and (len(own[-1]) >= 2 * JOINED or size > JOINED_CHARACTERS):
            own.append([])
        own[-1] += chat[-2:]
    return ((json.loads(opening), turns) for opening, own in groups.items() for turns in own)


def _tokenized(tokenizer: Any, opening: Chat, turns: Chat) -> dict[str, list[int]]:
    """A chat's token ids, and a mask that marks the replies among `turns`."""
    ids, mask = [], []
    for count in range(1, len(turns) + 1):
        is_asked = count % 2 == 1
        ids = tokenizer.apply_chat_template(
            [*opening, *turns[:count]], add_generation_prompt=is_asked, enable_thinking=False
        )["input_ids"]
        mask += [int(not is_asked)] * (len(ids) - len(mask))
    return {"input_ids": ids, "completion_mask": mask}


def train(chats: Sequence[Chat], base: str, folder: Path, epochs: float, seed: int) -> float:
    """Teach `base` each chat's last message, save it in `folder`, and return the mean loss."""
    from .convert import check_convertible

    names = ("torch", "transformers", "trl", "peft", "datasets")
    torch, transformers, trl, peft, datasets = map(import_module, names)
    try:
        check_convertible(transformers.AutoConfig.from_pretrained(base).to_dict(), base)
        # AutoTokenizer would rebuild it, and lose the splitting of digits.
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(base)
        model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=_dtype(torch))
    except OSError as error:
        raise InputError(f"The model {base} cannot be had: {str(error).splitlines()[0]}") from None
    stamp = hashlib.sha256(json.dumps([chats, base, epochs, seed]).encode()).hexdigest()[:12]
    checkpoints = folder / f"{_CHECKPOINTS}{stamp}"
    rows = [_tokenized(tokenizer, *own) for own in joined(chats, seed)]
    options = trl.SFTConfig(
        output_dir=str(checkpoints),
        num_train_epochs=epochs,
        learning_rate=LEARNING_RATE,
        per_device_train_batch_size=BATCH,
        max_length=None,  # a cut would lose the replies, which come last
        completion_only_loss=True,
        bf16=False,
        gradient_checkpointing=torch.cuda.is_available(),
        dataloader_pin_memory=torch.cuda.is_available(),
        save_steps=SAVE_EVERY,
        save_total_limit=2,
        report_to="none",
        seed=seed,
    )
    adapter = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules=_ATTENTION)
    with redirect_stdout(sys.stderr):
        trainer = trl.SFTTrainer(
            model,
            options,
            train_dataset=datasets.Dataset.from_list(rows),
            processing_class=tokenizer,
            peft_config=adapter,
        )
        print(f"Training on {trainer.args.device}")
        whole = checkpoints.glob("checkpoint-*/trainer_state.json")
        latest = max(whole, key=lambda path: path.stat().st_mtime, default=None)
        done = trainer.train(resume_from_checkpoint=latest and str(latest.parent))
    trainer.model.merge_and_unload().to(torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    for stale in folder.glob(_OURS):
        shutil.rmtree(stale)
    return done.training_loss


def _dtype(torch: Any) -> Any:
    """Half precision, where the hardware has it."""
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
