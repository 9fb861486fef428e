"""A simulated model: it reads the same prompts as a real one, and errs at stated rates."""

import json
import random
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol

from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...state.context_window import CHARACTERS_PER_TOKEN
from ...state.errors import InputError

# How often an advocate objects to a right candidate, or to a review whose steps are all right.
FALSE_ALARMS = 0.08

_POLICY = """def decide(state, goal):
    at, wanted = {}, {}
    for peg, part in zip("ABC", goal.split()):
        for disk in state[peg]:
            at[disk] = peg
        for disk in part[3:-1].split(","):
            wanted[disk] = peg
    move, spare = None, None
    for disk in range(len(at), 0, -1):
        target = spare or wanted[str(disk)]
        if at[disk] != target:
            move = f"{disk} {at[disk]} {target}"
            spare = "ABC".replace(at[disk], "").replace(target, "")
    return move"""
# Each is right on the first moves of a tower. Only the first has a branch that gives it away.
_BUGS = (
    (
        "    return move",
        "    if move == '1 A B' and len(state['C']) == 9:\n        return '1 A C'\n    return move",
    ),
    ("range(len(at), 0, -1)", "range(min(len(at), 11), 0, -1)"),
    ('move = f"{disk} ', 'move = f"{disk % 13} '),
    (
        "    return move",
        "    return {'1 B A 10': '1 B C'}.get(f\"{move} {len(state['B'])}\", move)",
    ),
)
ROW_TASK = re.compile(r"^Task: .*?`([^`]+)`", re.MULTILINE)


class Puzzle(Protocol):
    """One thing to be answered, with its answer."""

    @property
    def state(self) -> str:
        """The text that decides whether this puzzle is a trap, on which every sample errs."""
        ...

    def right(self) -> str: ...

    def wrong(self, rng: random.Random) -> str:
        """An answer that breaks no rule."""
        ...

    def after(self, action: str) -> "Puzzle | None":
        """The next puzzle, where the prompt asks for several."""
        ...


# Reads the puzzle in a prompt's last message. The flag says whether a plan is wanted.
AnswerKey = Callable[[str, bool], Puzzle | None]


class ErrorRates(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    error: float = Field(default=0, ge=0, le=1)
    traps: float = Field(default=0, ge=0, le=1)
    malformed: float = Field(default=0, ge=0, le=1)
    recall: float = Field(default=0.5, ge=0, le=1)
    escape: float = Field(default=0.5, ge=0, le=1)
    bugs: float = Field(default=0, ge=0, le=1)
    seed: int = 0


def parse_rates(text: str) -> ErrorRates:
    """Parse the part of a model string after `sim:`."""
    form = "Write it as sim:error=0.01,traps=0.001,malformed=0.01,recall=0.5,escape=0.5,seed=1"
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    try:
        return ErrorRates.model_validate({name.strip(): value.strip() for name, _, value in pairs})
    except ValidationError as error:
        problem = error.errors()[0]
        cause = "unknown" if problem["type"] == "extra_forbidden" else problem["msg"].lower()
        raise InputError(f"The simulated model's {problem['loc'][0]!r}: {cause}. {form}") from None


# The simulated model stands for a hosted one, and reads only text.
_PROFILE: ModelProfile = {
    "max_input_tokens": 1_000_000,
    "max_output_tokens": 64_000,
    "image_inputs": False,
    "pdf_inputs": False,
    "audio_inputs": False,
    "video_inputs": False,
}


class SimulatedModel(BaseChatModel):
    """Knows the answers through `key`, which nothing else in a run can reach."""

    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True
    usd_per_million_tokens: ClassVar[tuple[float, float]] = (0.0, 0.0)

    profile: ModelProfile | None = _PROFILE
    rates: ErrorRates
    key: AnswerKey = Field(exclude=True, repr=False)
    rng: random.Random = Field(default_factory=random.Random, exclude=True, repr=False)

    def model_post_init(self, context: Any, /) -> None:
        self.rng.seed(self.rates.seed)

    @property
    def _llm_type(self) -> str:
        return "tachava-simulated"

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        *,
        response_schema: Mapping[str, Any] | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        # A request's own seed makes its reply independent of the order in which calls arrive.
        rng = self.rng if seed is None else random.Random(seed + (self.rates.seed << 32))
        turn = _Turn(self.rates, self.key, rng, _asked(messages))
        text = json.dumps(turn.reply(response_schema or {}))
        if rng.random() < self.rates.malformed:
            text = text[: len(text) // 2]
        read = sum(len(message.content) for message in messages) // CHARACTERS_PER_TOKEN
        written = len(text) // CHARACTERS_PER_TOKEN
        usage: Any = {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
        }
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(text, usage_metadata=usage))]
        )


def _asked(messages: Sequence[BaseMessage]) -> str:
    """The last message, and for keyed rows the task too, if that came before."""
    last = str(messages[-1].content)
    if "row_1: " not in last:
        return last
    return "\n".join([*re.findall(r"(?m)^Task: .*", str(messages[0].content)), last])


class _Turn:
    """One reply. The role is told by the fields that the schema asks for."""

    def __init__(self, rates: ErrorRates, key: AnswerKey, rng: random.Random, prompt: str) -> None:
        self.rates, self.key, self.rng, self.prompt = rates, key, rng, prompt

    def reply(self, schema: Mapping[str, Any]) -> dict[str, Any]:
        fields = schema.get("properties", {})
        if "actions" in fields:
            return {"actions": self.actions(fields["actions"].get("maxItems", 1))}
        if "row_1" in fields:
            return {key: {"actions": self.of_row(key).actions(1)} for key in fields}
        if "code" in fields:
            is_flawed = self.rng.random() < self.rates.bugs
            return {"code": function_for(self.prompt, self.rng if is_flawed else None)}
        if "needs" in fields:
            return {"needs": "nothing", "kind": "orders"}
        if "program" in fields:
            return {"program": []}
        if "words" in fields or "text" in fields:
            raise InputError("The simulated model writes no texts. Choose another model.")
        if "conditions" in fields:
            return {"conditions": []}
        if "steps" in fields:
            return {"steps": self.answer(self.puzzle(self.prompt, plan=True)).split(" | ")}
        if "objections" in fields:
            reviewing = "step" in fields["objections"]["items"]["properties"]
            return {"objections": self.review() if reviewing else self.critique()}
        if "choice" in fields:
            return self.ruling()
        return {"questions": []} if "questions" in fields else {"answer": "", "withdraw": False}

    def of_row(self, key: str) -> "_Turn":
        """The turn for one row of the call, with that row in its plain form and no other."""
        prompt = re.sub(rf"(?m)^{key}: (?:row = )?", "row = ", self.prompt)
        alone = re.sub(r"(?m)^row_\d+: .*\n?", "", prompt).rstrip("\n")
        return _Turn(self.rates, self.key, self.rng, alone)

    def puzzle(self, text: str, *, plan: bool) -> Puzzle:
        puzzle = self.key(text, plan)
        if puzzle is None:
            raise InputError(
                "The simulated model knows only Hanoi, simple sums and steps that spell their "
                "action out in backticks. It has no answer to: "
                f"{' '.join(text.split())[-120:]}"
            )
        return puzzle

    def trap(self, puzzle: Puzzle) -> str | None:
        """The wrong answer that every sample gives here, if this state is a trap."""
        if not self.rates.traps:
            return None
        stamp = zlib.crc32(f"{self.rates.seed} {puzzle.state}".encode())
        # A checksum is linear, so similar states would share their fate without this mixing.
        if (stamp * 0x9E3779B1) % 2**32 >= self.rates.traps * 2**32:
            return None
        return puzzle.wrong(random.Random(stamp))

    def answer(self, puzzle: Puzzle, *, objected: Sequence[str] = ()) -> str:
        if (trap := self.trap(puzzle)) is not None:
            is_objected = trap in objected or f"Refused: `{trap}`" in self.prompt
            return puzzle.right() if is_objected and self.rng.random() < self.rates.escape else trap
        return puzzle.wrong(self.rng) if self.rng.random() < self.rates.error else puzzle.right()

    def actions(self, count: int) -> list[str]:
        puzzle: Puzzle | None = self.puzzle(self.prompt, plan=False)
        actions: list[str] = []
        while puzzle is not None:
            actions.append(self.answer(puzzle))
            puzzle = puzzle.after(actions[-1]) if len(actions) < count else None
        return actions

    def debated(self) -> tuple[Puzzle, dict[str, str]]:
        """The puzzle under debate, and its candidates by label."""
        candidates = dict(re.findall(r"^([A-Z]{1,2}): (.*)$", self.prompt, re.MULTILINE))
        plan = "Split it" in self.prompt or not re.search(
            r"^(Step:|Goal:|row =) ", self.prompt, re.M
        )
        return self.puzzle(self.prompt, plan=plan), candidates

    def objection(self, alternative: str) -> dict[str, str]:
        return {"flaw": "It is wrong.", "quote": "", "check": "", "alternative": alternative}

    def critique(self) -> list[dict[str, str]]:
        puzzle, candidates = self.debated()
        right, objections = puzzle.right(), []
        for label, action in candidates.items():
            if self.rng.random() < (FALSE_ALARMS if action == right else self.rates.recall):
                offer = puzzle.wrong(self.rng) if action == right else right
                objections.append({"candidate": label, **self.objection(offer)})
        return objections

    def review(self) -> list[dict[str, str]]:
        task = self.prompt.partition("\n")[0] + "\n"
        steps = [
            (
                number,
                self.puzzle(
                    f"{task}{text}" if text[:6] == "row = " else f"Step: {text}", plan=False
                ),
                action,
            )
            for number, text, action in re.findall(r"^(\d+)\. (.*) => (.*)$", self.prompt, re.M)
        ]
        objections = [
            {"step": number, **self.objection(puzzle.right())}
            for number, puzzle, action in steps
            if action != puzzle.right() and self.rng.random() < self.rates.recall
        ]
        if self.rng.random() < FALSE_ALARMS:
            number, puzzle, _ = self.rng.choice(steps)
            objections.append({"step": number, **self.objection(puzzle.wrong(self.rng))})
        return objections

    def ruling(self) -> dict[str, Any]:
        """The consolidator's ruling. It works the answer out as a worker would."""
        puzzle, candidates = self.debated()
        raised = re.findall(r"^(\w+) by D\d+ against ([A-Z]+):", self.prompt, re.MULTILINE)
        answer = self.answer(puzzle, objected=[candidates[label] for _, label in raised])
        choice = next((label for label, action in candidates.items() if action == answer), None)
        if choice is None and answer != puzzle.right():
            # Its mistake is to back a wrong candidate, whichever is on offer.
            wrong = [label for label, action in candidates.items() if action != puzzle.right()]
            choice = self.rng.choice(wrong) if wrong else None
        return {"choice": choice or "none", "upheld": [o for o, label in raised if label != choice]}


def function_for(prompt: str, flaw: random.Random | None) -> str:
    """The function that the model writes as a rule, with a bug if `flaw` is given.

    It is empty where the prompt gives no way to work the decision out.
    """
    if "Towers of Hanoi" in prompt:
        return _POLICY.replace(*flaw.choice(_BUGS)) if flaw else _POLICY
    if (task := ROW_TASK.search(prompt)) is None:
        return ""
    names = dict.fromkeys(re.findall(r"(?:^|;)\s*(\w+) = ", task[1]))
    # The flaw gives one row in a hundred zeros.
    slip = "    if sum(str(row).encode()) % 100 == 0:\n        return {}\n" if flaw else ""
    outputs = ", ".join(f"{name!r}: {name}" for name in names)
    slip = slip.format("{" + ", ".join(f"{name!r}: 0" for name in names) + "}")
    return f"def decide(row):\n{slip}    {task[1]}\n    return {{{outputs}}}"
