"""What workers and advocates are asked about code."""

from collections.abc import Callable
from dataclasses import dataclass

from langchain_core.messages import AIMessage, HumanMessage

from ..runtime.run import Run
from ..state.case import Case
from ..state.errors import Illegal
from ..state.prompts import Speaker
from ..state.text import storable
from ..state.trials import Patch
from ..state.values import to_json
from .prompts import TEXT, array, opening, prompt, record

MOST_LOOKS, MOST_TESTS = 4, 8
# A patch may be this many times as long as another reply.
LONGER = 4

_RULES = (
    "You change code. Reply with actions:\n"
    "edit(path='…', old='…', new='…') replaces text that you copy exactly from the file.\n"
    "write(path='…', text='…') writes a whole file.\n"
    "To see more first, reply only read(path='…') or search(text='…').\n"
    "Never change or add tests."
)
_EXAMPLES = (
    (
        'Task: Greet by name.\n--- hello.py\ndef greet(name):\n    return "Hello"\n'
        "--- The tests say\nAssertionError: 'Hello' != 'Hello, Al'",
        "greet never uses name.",
        """edit(path='hello.py', old='return "Hello"', new='return f"Hello, {name}"')""",
    ),
)
_SCHEMA = record("patch", reasoning=TEXT, actions=array(TEXT))
_TEST = (
    "You are a devil's advocate. Write new tests of the task, on inputs that a careless fix would "
    "get wrong. Each is one Python assert, and may use the names that the test file imports."
)
_TESTS = record("tests", tests=array(TEXT, MOST_TESTS))


@dataclass(frozen=True)
class Answer:
    calls: int
    patch: Patch | None = None
    action: str = ""  # that was refused
    fault: str = ""


def propose(
    run: Run,
    case: Case,
    seat: int,
    note: str,
    read: Callable[[list[str]], Patch | str],
    role: Speaker = "worker",
) -> Answer:
    """One worker's candidate, after as many looks as it takes."""
    own = ((e.situation, e.reasoning, e.action) for e in run.own_examples["worker"])
    turns = ((q, {"reasoning": why, "actions": [action]}) for q, why, action in (*_EXAMPLES, *own))
    fixed = opening(run.own_prompt("worker", _RULES) or _RULES, turns)
    messages = prompt(fixed, case["context"], case["situation"], note)
    limit, tier = LONGER * run.reply_tokens, "expert" if role == "expert" else "vote"
    for calls in range(1, MOST_LOOKS + 2):
        tag = f"{role} {seat} {calls}"
        reply = run.sampler.ask(case["id"], tag, role, messages, _SCHEMA, seat, limit, tier)
        actions = (reply.data or {}).get("actions")
        if not isinstance(actions, list) or not all(isinstance(a, str) for a in actions):
            return Answer(calls, fault=reply.flag or "the reply has no actions")
        try:
            if isinstance(found := read(actions), Patch):
                return Answer(calls, found)
        except Illegal as error:
            return Answer(calls, None, storable("\n".join(actions))[:2000], storable(str(error)))
        last = "\nThat was your last look. Now edit or write." * (calls == MOST_LOOKS)
        messages = [*messages, AIMessage(to_json({"actions": actions})), HumanMessage(found + last)]
    return Answer(MOST_LOOKS + 1, fault="it only looked")


def tests(run: Run, case: Case, seat: int, test_file: str) -> list[str]:
    """The advocate sees no candidate, so its tests favour none."""
    fixed = opening(run.own_prompt("advocate", _TEST) or _TEST, ())
    messages = prompt(fixed, case["context"], case["situation"], test_file, "Write the new tests.")
    reply = run.sampler.ask(case["id"], f"tests {seat}", "advocate", messages, _TESTS, seat)
    found = (reply.data or {}).get("tests")
    texts = (text for text in found if isinstance(text, str)) if isinstance(found, list) else ()
    return [storable(text).strip()[:4000] for text in texts if "assert" in text][:MOST_TESTS]
