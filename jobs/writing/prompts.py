"""The prompts of a writing job, each with the function that asks it and reads the reply."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from ...engine.roles.prompts import TEXT, array, opening, prompt, record, records_of
from ...engine.runtime.run import Run
from ...state.decision_input import DecisionInput
from ...state.prompts import Role, Speaker
from ...state.text import storable

MOST_PARTS = 100
_FACTS_IF_SMALL = 12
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
_WRITE = "Write what is asked for, and add nothing: no title, no comment and no word count."
_ATTACK = (
    "You are a devil's advocate. Name the draft's worst flaw, and quote the few words of the "
    "draft that show it, exactly. If it has no real flaw, raise no objection."
)
_NOTE = "List the names and facts that this passage settles, each in a few words."


def _system(run: Run, role: Role, rules: str) -> Sequence[BaseMessage]:
    policy = run.policy() if role == "advocate" else ""
    return opening("\n".join(filter(None, [run.told(role, rules), policy])), ())


def _text(value: object) -> str:
    return storable(value).strip() if isinstance(value, str) else ""


def _facts(run: Run) -> dict[str, Any]:
    """A small model that is given no bound lists facts until its reply is cut off."""
    return array(TEXT, _FACTS_IF_SMALL if run.profile("planner").writes_in_parts else None)


def _texts(data: dict[str, Any] | None, field: str) -> list[str]:
    found = (data or {}).get(field)
    texts = map(_text, found) if isinstance(found, list) else ()
    return [text for text in texts if text]


def length(run: Run, case: DecisionInput) -> int:
    """Ask how many words the text should have. Returns 0 if the planner does not say."""
    messages = prompt(opening(_LENGTH, ()), case["context"], case["situation"])
    schema = record("length", words={"type": "integer"})
    reply = run.sampler.ask(case["id"], "length", "planner", messages, schema, occasion="light")
    words = (reply.data or {}).get("words")
    return max(0, words) if isinstance(words, int) else 0


def outline(run: Run, case: DecisionInput, parts: int) -> tuple[list[str], list[str]]:
    """Ask what each part holds, and which names and facts all parts must keep to."""
    asked = f"Plan exactly {parts} parts."
    messages = prompt(opening(_OUTLINE, ()), case["context"], case["situation"], asked)
    schema = record("outline", facts=_facts(run), parts=array(TEXT, parts, parts))
    limit = run.reply_tokens + 60 * parts
    reply = run.sampler.ask(case["id"], "outline", "planner", messages, schema, 0, limit, "light")
    return _texts(reply.data, "parts")[:MOST_PARTS], _texts(reply.data, "facts")


def draft(
    run: Run,
    case: DecisionInput,
    tag: str,
    agent: int,
    note: str,
    words: int,
    role: Speaker = "worker",
) -> tuple[str, str]:
    """Ask for one draft. Returns the text, and the reason to give if it is empty."""
    note = run.window.fit(note, "a draft that is to be revised", case["context"], case["situation"])
    messages = prompt(_system(run, "worker", _WRITE), case["context"], case["situation"], note)
    limit, schema = run.reply_tokens + 2 * words, record("draft", text=TEXT)
    decided_by = "expert" if role == "expert" else "vote"
    reply = run.sampler.ask(case["id"], tag, role, messages, schema, agent, limit, decided_by)
    text = (reply.data or {}).get("text")
    # An indent, or the two spaces that end a line of Markdown, belong to the text.
    text = re.sub(r"\A\s*\n|\A (?! )", "", storable(text)).rstrip() if isinstance(text, str) else ""
    return text.replace("\r\n", "\n"), reply.flag or "the reply has no text"


def attack(run: Run, case: DecisionInput, agent: int, text: str) -> list[tuple[str, str]]:
    """Ask an advocate for a draft's flaws, each with its quotation."""
    parts = (
        case["context"],
        case["situation"],
        f"\nDraft:\n{text}\n",
        ATTACKS[agent % len(ATTACKS)],
    )
    messages = prompt(_system(run, "advocate", _ATTACK), *parts)
    schema = record("attack", objections=array(record(quote=TEXT, flaw=TEXT), 1))
    reply = run.sampler.ask(case["id"], f"attack {agent}", "advocate", messages, schema, agent)
    raised = records_of(reply.data, "objections")[:1]
    return [(_text(said.get("flaw")), _text(said.get("quote"))) for said in raised]


def facts(run: Run, case: DecisionInput) -> list[str]:
    """Ask for the names and facts of the part that was just written, the case's situation."""
    messages = prompt(opening(_NOTE, ()), run.window.fit(case["situation"], "the latest part"))
    schema = record("notes", facts=_facts(run))
    reply = run.sampler.ask(case["id"], "facts", "planner", messages, schema, occasion="light")
    return _texts(reply.data, "facts")
