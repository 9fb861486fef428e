"""The test families of the MAKER command-line tool, as step lists with their right results."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle, islice
from typing import Any

State = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """`states` is the scorer's key: the right state after each step."""

    start: State
    steps: list[str]
    states: list[State]


def _job(start: State, moves: list[tuple[str, Callable[[State], State]]]) -> Job:
    states = [start]
    for _, move in moves:
        states.append(move(states[-1]))
    return Job(start, [text for text, _ in moves], states[1:])


def _walk(dx: int, dy: int) -> Callable[[State], State]:
    return lambda at: {"x": at["x"] + dx, "y": at["y"] + dy}


def _on_value(change: Callable[[Any], Any]) -> Callable[[State], State]:
    return lambda state: {"value": change(state["value"])}


def drunk_walker(steps: int, seed: int) -> Job:
    square = [
        ("Move north (increase y by 1)", _walk(0, 1)),
        ("Move east (increase x by 1)", _walk(1, 0)),
        ("Move south (decrease y by 1)", _walk(0, -1)),
        ("Move west (decrease x by 1)", _walk(-1, 0)),
    ]
    return _job({"x": 0, "y": 0}, list(islice(cycle(square), steps)))


def parity_switch(steps: int, seed: int) -> Job:
    switch = _on_value(lambda value: value + 3 if value % 2 == 0 else value - 1)
    text = "If the value is even, add 3; if it is odd, subtract 1"
    return _job({"value": 0}, [(text, switch)] * steps)


def broken_calculator(steps: int, seed: int) -> Job:
    wordings = ("Add 5", "Increase the value by five", "Plus 5", "Make the number larger by 5")
    add = _on_value(lambda value: value + 5)
    return _job({"value": 0}, [(text, add) for text in islice(cycle(wordings), steps)])


def arithmetic_chain(steps: int, seed: int) -> Job:
    """Seeded sums, with a tenth among them, which binary floating point cannot add exactly."""
    rng = random.Random(seed)
    moves: list[tuple[str, Callable[[State], State]]] = []
    for _ in range(steps):
        amount = rng.choice(["0.1", str(rng.randint(2, 999))])
        word, sign = rng.choice([("Add", 1), ("Subtract", -1)])
        change = sign * Fraction(amount)
        moves.append((f"{word} {amount}", _on_value(lambda value, change=change: value + change)))
    return _job({"value": 0}, moves)


FAMILIES: dict[str, Callable[[int, int], Job]] = {
    "drunkWalker": drunk_walker,
    "paritySwitch": parity_switch,
    "brokenCalculator": broken_calculator,
    "arithmetic": arithmetic_chain,
}
