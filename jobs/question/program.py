"""The second channel of a question: a worker writes a program, and the sandbox runs it."""

import ast
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from ...engine.domain.evaluator import Evaluator
from ...engine.roles.prompts import TEXT, array, opening, prompt, record
from ...engine.runtime.run import Run
from ...sandbox import python
from ...state import values
from ...state.decision_input import background
from ...state.errors import RedFlag
from ...state.text import storable

_RULES = (
    "Write Python that works out the answer and puts it in `answer`. Copy the question's facts "
    "one by one, and leave all calculating to Python. If there is nothing to work out, write no "
    "lines."
)
_OPENING = opening(
    _RULES,
    (
        (f"Question: {question}", {"program": lines})
        for question, lines in (
            ("Who painted the Mona Lisa?", []),
            (
                "A lamp is off. Ed flips its switch, and then Flo flips it. Is it on?",
                ["on = False", "on = not on  # Ed", "on = not on  # Flo", "answer = on"],
            ),
            (
                "Uma, Vic and Wes queue in that order. The first goes to the back. Who is second?"
                "\nChoices: Uma; Vic; Wes",
                ["q = ['Uma', 'Vic', 'Wes']", "q.append(q.pop(0))", "answer = q[1]"],
            ),
            ("What is (240 + 60) * 17 / 100?", ["answer = (240 + 60) * 17 / 100"]),
            (
                "Pens cost $2. Al buys 7 and pays with $20. What is his change?",
                ["price = 2", "cost = 7 * price", "answer = 20 - cost"],
            ),
        )
    ),
)
_SCHEMA = record("program", program=array(TEXT))
_WORK = (ast.BinOp, ast.BoolOp, ast.Compare, ast.Call, ast.Not, ast.Subscript, ast.AugAssign)
_YES_OR_NO = {True: ("Yes", "True"), False: ("No", "False")}


@dataclass(frozen=True)
class Program:
    code: str
    answer: str | None = None
    fault: str = ""  # why it gave none


def write(evaluator: Evaluator, run: Run, seat: int) -> Program | None:
    """None if the worker sees nothing to work out."""
    case = evaluator.case
    messages = prompt(_OPENING, background(case), case["situation"])
    reply = run.sampler.ask(
        case["id"], f"program {seat}", "worker", messages, _SCHEMA, seat, tier="vote"
    )
    lines = (reply.data or {}).get("program")
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        return None
    code = storable("\n".join(lines))
    try:
        tree = python.check_syntax(code, "exec")
        # A program that only states its answer is the first channel over again.
        if not any(isinstance(node, _WORK) for node in ast.walk(tree)):
            return None
        return Program(code, _read(evaluator, python.execute(code, {})))
    except (python.CodeError, RedFlag) as error:
        return Program(code, fault=str(error))


def _read(evaluator: Evaluator, variables: dict[str, Any]) -> str:
    if (value := variables.get("answer")) is None:
        raise RedFlag("it does not set `answer`")
    if not isinstance(value, bool):
        words = {*_spelt(value).casefold().split()}
        fitting = [choice for choice in evaluator.choices if words <= {*choice.casefold().split()}]
        return evaluator.read(fitting if len(fitting) == 1 else [_spelt(value)])
    offered = {choice.casefold() for choice in evaluator.choices}
    usual, other = _YES_OR_NO[value]
    return evaluator.read([other if other.casefold() in offered else usual])


def _spelt(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spelt, value))
    if isinstance(value, Fraction):
        return values.to_json(value)
    return value if isinstance(value, str) else values.show(value, values.WHOLE)
