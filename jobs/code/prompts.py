"""The prompts of a code job: a worker writes a patch, and an advocate writes tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from ...engine.roles.prompts import TEXT, array, opening, prompt, record
from ...engine.runtime.run import Run
from ...state.context_window import excerpt, tokens_in
from ...state.errors import Illegal
from ...state.prompts import Speaker
from ...state.text import storable
from ...state.values import to_json
from .candidates import CodeStep, PatchCandidates
from .source import UnseenFile
from .trials import Patch
from .viewing import unasked_tokens

MOST_TESTS = 8
# The turns of looking that a step has for each of its workers. Once they are spent, a later sample
# still gets enough to read a file that it was refused to write.
LOOKS, LEAST_LOOKS = 32, 2
_ONLY_LOOKED = "it only looked"
# A patch may be this many times as long as another reply.
LONGER = 4

_ACTIONS = (
    "edit(path='…', old='…', new='…') replaces text that you copy exactly from the file.\n"
    "write(path='…', text='…') writes a whole file.\n"
)
_LOOKING = (
    "To see more first, reply only read(path='…'), read(path='…', line=120) or search(text='…'), "
    "as often as you need.\n"
)
_RULES = (
    f"You change code. Reply with actions:\n{_ACTIONS}"
    f"delete(path='…') removes a file, and move(path='…', to='…') renames one.\n{_LOOKING}"
    "Never change or add tests. Solve the general case, and not just the tests' inputs."
)
_RULES_FOR_TESTS = (
    f"You write the tests for a task that someone else will do. Reply with actions:\n{_ACTIONS}"
    f"{_LOOKING}"
    "Change only test files, in the style of those that are there. Your tests must fail now, and "
    "pass for every right solution, so test only what the task states, and no case that it "
    "leaves open.\n"
    "If the task renames or moves something that tests use, give those tests the new name.\n"
    "If the task changes nothing that a test could see, reply with no actions."
)
_EXAMPLES_OF_TESTS = (
    (
        "Task: Add shout(text), which returns it in capitals.\n--- test_hello.py\nimport hello\n",
        "shout is new, so it needs a test.",
        "write(path='test_shout.py', text='import hello\\n\\n\\ndef test_shout():\\n"
        """    assert hello.shout("hi") == "HI"\\n')""",
    ),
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
class PatchReply:
    """What came of asking one worker: a patch, or the reason why there is none."""

    calls: int
    patch: Patch | None = None
    action: str = ""  # that was refused
    fault: str = ""

    @property
    def attempts(self) -> int:
        """Looks that lead to a patch cost no attempt, so a careful worker has as many as any."""
        return self.calls if self.fault == _ONLY_LOOKED else 1


class _Conversation:
    """One worker's prompt. The files that it was shown unasked give way to what it asks for."""

    def __init__(self, run: Run, step: CodeStep, fixed: Sequence[BaseMessage], note: str) -> None:
        self._window, self._step, self._fixed = run.window, step, fixed
        self._room = run.window.tokens_left(step.case["context"])
        self._spare = self._room - tokens_in(step.case["situation"])
        most = min(max(self._spare, self._room // 5), unasked_tokens(run.window.profile))
        self._note = excerpt(note, most)
        if self._note != note:
            run.window.note("a candidate that lost")
        self._turns: list[tuple[str, str]] = []  # the worker's actions, and what came of them

    @property
    def room(self) -> int:
        """The tokens that the worker's looks may take."""
        return max(self._spare, self._room * 3 // 4) - tokens_in(self._note)

    def add(self, actions: Sequence[str], answer: str) -> None:
        self._turns.append((to_json({"actions": actions}), answer))
        for place, (asked, _) in enumerate(self._turns[:-1]):
            if self._size() > self.room:
                self._window.note("what a worker had looked at earlier")
                self._turns[place] = asked, "[… an earlier result left out …]"
        while len(self._turns) > 1 and self._size() > self.room:
            del self._turns[0]

    def has_shown(self, answer: str) -> bool:
        return any(answer == said for _, said in self._turns)

    def _size(self) -> int:
        return sum(tokens_in(text) for turn in self._turns for text in turn)

    def messages(self) -> list[BaseMessage]:
        case, added = self._step.case, self._size() + tokens_in(self._note)
        fits = not added or added <= self._spare
        situation = case["situation"] if fits else self._step.overview(self._room - added).text
        turns = (m for asked, said in self._turns for m in (AIMessage(asked), HumanMessage(said)))
        return [*prompt(self._fixed, case["context"], situation, self._note), *turns]


def _opening(run: Run, step: CodeStep) -> Sequence[BaseMessage]:
    """The user's own rules and examples are for patches, so a writer of tests gets only ours."""
    own = ((e.situation, e.reasoning, e.action) for e in run.own_examples["worker"])
    examples = _EXAMPLES_OF_TESTS if step.writes_tests else (*_EXAMPLES, *own)
    turns = ((q, {"reasoning": why, "actions": [action]}) for q, why, action in examples)
    if step.writes_tests:
        return opening("\n".join(filter(None, [_RULES_FOR_TESTS, run.policy()])), turns)
    return opening(run.own_prompt("worker", _RULES) or _RULES, turns)


def proposals(
    pool: PatchCandidates, notes: Mapping[int, str], role: Speaker = "worker"
) -> list[PatchReply]:
    """Ask some workers at once, each with its note. They share the looks that the step has left."""
    run = pool.run
    looks = max(LEAST_LOOKS, (LOOKS * run.settings.workers - pool.looks) // len(notes))
    jobs = [partial(_propose, run, pool.step, *own, role, looks) for own in notes.items()]
    replies = run.sampler.gateway.gather(jobs)
    pool.looks += sum(reply.calls - 1 for reply in replies)
    return replies


def _propose(
    run: Run, step: CodeStep, agent: int, note: str, role: Speaker, looks: int
) -> PatchReply:
    """Ask one worker for a patch. It may read and search first, and retry one blind `write`."""
    talk = _Conversation(run, step, _opening(run, step), note)
    tests_of = step.case["context"] if step.writes_tests else None
    workspace, commit, was_refused = step.workspace, step.belief["commit"], False
    limit, decided_by = LONGER * run.reply_tokens, "expert" if role == "expert" else "vote"
    calls = 0
    while (calls := calls + 1) <= looks + 1:
        tag, messages = f"{role} {agent} {calls}", talk.messages()
        reply = run.sampler.ask(
            step.case["id"], tag, role, messages, _SCHEMA, agent, limit, decided_by
        )
        actions = (reply.data or {}).get("actions")
        if not isinstance(actions, list) or not all(isinstance(a, str) for a in actions):
            return PatchReply(calls, fault=reply.flag or "the reply has no actions")
        try:
            if (found := workspace.look(commit, actions, talk.room)) is None:
                seen = [m.text for m in messages if isinstance(m, HumanMessage)]
                return PatchReply(calls, workspace.read(commit, actions, step.path, seen, tests_of))
        except Illegal as error:
            why = storable(str(error))
            if was_refused or calls > looks or not isinstance(error, UnseenFile):
                return PatchReply(calls, None, storable("\n".join(actions)), why)
            # The text that it wrote must not crowd out the file that it has yet to read.
            actions = [excerpt(action, talk.room // 8) for action in actions]
            found, was_refused = f"Refused: {why}.", True
        if talk.has_shown(found):  # it is going round in circles
            found, looks = "You have seen that above.", min(looks, calls)
        talk.add(
            actions, found + "\nThat was your last look. Now edit or write." * (calls == looks)
        )
    return PatchReply(looks + 1, fault=_ONLY_LOOKED)


def tests(run: Run, step: CodeStep, agent: int, test_file: str) -> list[str]:
    """Ask one advocate for new tests. It sees no candidate, so its tests favour none."""
    system = "\n".join(filter(None, [run.told("advocate", _TEST), run.policy()]))
    fixed, case = opening(system, ()), step.case
    situation = case["situation"]
    if not run.window.fits(case["context"], situation, test_file):
        situation = step.overview(run.window.tokens_left(case["context"], test_file)).text
    messages = prompt(fixed, case["context"], situation, test_file, "Write the new tests.")
    reply = run.sampler.ask(case["id"], f"tests {agent}", "advocate", messages, _TESTS, agent)
    found = (reply.data or {}).get("tests")
    texts = (text for text in found if isinstance(text, str)) if isinstance(found, list) else ()
    return [storable(text).strip() for text in texts if "assert" in text][:MOST_TESTS]
