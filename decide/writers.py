"""What each role is asked about a text."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from ..runtime.run import Run
from ..state.case import Case
from ..state.prompts import Role, Speaker
from ..state.text import storable
from .prompts import TEXT, array, opening, prompt, record, records_of, text_of

MOST_PARTS, MOST_FACTS = 100, 12
ATTACKS = (
    "Look for anything that the task asks for and does not get.",
    "Look for a name or a fact that is wrong, or that contradicts another.",
    "Look for words that are dull, unclear or repeated.",
)

_LENGTH = (
    "Say how many words the finished text should have. If the task does not say, keep it short."
)
_OUTLINE = (
    "Plan the text. Say in one sentence what each part holds, and list the names and facts that "
    "all parts must keep to."
)
_WRITE = "Write what is asked for, and nothing else: no title, no comment and no word count."
_ATTACK = (
    "You are a devil's advocate. Name the draft's worst flaw, and quote the few words of the "
    "draft that show it, exactly. If it has no real flaw, raise no objection."
)
_NOTE = "List the names and facts that this passage settles, each in a few words."


def _system(run: Run, role: Role, rules: str) -> Sequence[BaseMessage]:
    return opening(run.own_prompt(role, rules) or rules, ())


def _texts(data: dict[str, Any] | None, field: str) -> list[str]:
    found = (data or {}).get(field)
    texts = (text_of({"": text}, "", 400) for text in found) if isinstance(found, list) else ()
    return [text for text in texts if text]


def length(run: Run, case: Case) -> int:
    """In words, or 0 if the planner does not say."""
    messages = prompt(opening(_LENGTH, ()), case["context"], case["situation"])
    schema = record("length", words={"type": "integer"})
    reply = run.sampler.ask(case["id"], "length", "planner", messages, schema, tier="light")
    words = (reply.data or {}).get("words")
    return max(0, words) if isinstance(words, int) else 0


def outline(run: Run, case: Case, parts: int) -> tuple[list[str], list[str]]:
    """What each part holds, and the names and facts of them all."""
    asked = f"Plan exactly {parts} parts."
    messages = prompt(opening(_OUTLINE, ()), case["context"], case["situation"], asked)
    schema = record("outline", facts=array(TEXT, MOST_FACTS), parts=array(TEXT, parts, parts))
    limit = run.reply_tokens + 60 * parts
    reply = run.sampler.ask(case["id"], "outline", "planner", messages, schema, 0, limit, "light")
    return _texts(reply.data, "parts")[:parts], _texts(reply.data, "facts")[:MOST_FACTS]


def draft(
    run: Run, case: Case, tag: str, seat: int, note: str, words: int, role: Speaker = "worker"
) -> tuple[str, str]:
    """A text, or else why there is none."""
    messages = prompt(_system(run, "worker", _WRITE), case["context"], case["situation"], note)
    limit, schema = run.reply_tokens + 2 * words, record("draft", text=TEXT)
    tier = "expert" if role == "expert" else "vote"
    reply = run.sampler.ask(case["id"], tag, role, messages, schema, seat, limit, tier)
    text = (reply.data or {}).get("text")
    lines = storable(text).strip().splitlines() if isinstance(text, str) else []
    return "\n".join(map(str.rstrip, lines)), reply.flag or "the reply has no text"


def attack(run: Run, case: Case, seat: int, text: str) -> list[tuple[str, str]]:
    """Each flaw, with its quotation."""
    parts = (
        case["context"],
        case["situation"],
        f"\nDraft:\n{text}\n",
        ATTACKS[seat % len(ATTACKS)],
    )
    messages = prompt(_system(run, "advocate", _ATTACK), *parts)
    schema = record("attack", objections=array(record(quote=TEXT, flaw=TEXT), 1))
    reply = run.sampler.ask(case["id"], f"attack {seat}", "advocate", messages, schema, seat)
    raised = records_of(reply.data, "objections")[:1]
    return [(text_of(said, "flaw", 300), text_of(said, "quote", 300)) for said in raised]


def facts(run: Run, case: Case) -> list[str]:
    """Those of the case's situation, which is a part that was just written."""
    messages = prompt(opening(_NOTE, ()), case["situation"])
    schema = record("notes", facts=array(TEXT, MOST_FACTS))
    reply = run.sampler.ask(case["id"], "facts", "planner", messages, schema, tier="light")
    return _texts(reply.data, "facts")[:MOST_FACTS]
