"""Seeded lists of arithmetic instructions, in the words that different people would use."""

import random
from collections.abc import Callable
from typing import NamedTuple

LOWEST, HIGHEST = 1_000, 999_999


class Instruction(NamedTuple):
    """The text is for the model. `apply` gives the right next value, and is for the scorer only."""

    text: str
    apply: Callable[[int], int]


class InstructionList(NamedTuple):
    start: int
    steps: list[Instruction]


class _Kind(NamedTuple):
    operands: range
    apply: Callable[[int, int], int]
    wordings: tuple[str, ...]
    divides: bool = False


KINDS = (
    _Kind(
        range(11, 10_000),
        lambda value, n: value + n,
        (
            "Add {n}.",
            "Increase it by {n}.",
            "Add {n} to the running total.",
            "Plus {n}",
            "Raise the number by {n}.",
            "Put another {n} on top.",
            "Now go up by {n}.",
        ),
    ),
    _Kind(
        range(11, 10_000),
        lambda value, n: value - n,
        (
            "Subtract {n}.",
            "Take away {n}.",
            "Decrease it by {n}.",
            "Minus {n}",
            "Deduct {n} from the total.",
            "Take {n} off.",
            "Lower the number by {n}.",
        ),
    ),
    _Kind(
        range(3, 20),
        lambda value, n: value * n,
        (
            "Multiply by {n}.",
            "Multiply the result by {n}.",
            "Times {n}",
            "Make it {n} times as large.",
            "Scale it up by a factor of {n}.",
        ),
    ),
    _Kind(
        range(3, 20),
        lambda value, n: value // n,
        (
            "Divide by {n}.",
            "Divide what you have by {n}.",
            "Now divide the total by {n}.",
            "Split it into {n} equal parts and keep one part.",
        ),
        divides=True,
    ),
    _Kind(
        range(2, 3),
        lambda value, n: value * n,
        ("Double it.", "Double the total.", "Make it twice as big.", "Add the number to itself."),
    ),
    _Kind(
        range(2, 3),
        lambda value, n: value // n,
        ("Halve it.", "Cut the number in half.", "Keep half of it.", "Divide it by two."),
        divides=True,
    ),
    _Kind(
        range(3, 4),
        lambda value, n: value * n,
        ("Triple it.", "Triple the current number.", "Multiply it by three."),
    ),
    _Kind(
        range(10_000, 1_000_000),
        lambda value, n: n - value,
        (
            "Subtract it from {n}.",
            "Replace the number with {n} minus the number.",
            "Take the total away from {n} and keep what is left.",
        ),
    ),
)


def instruction_list(seed: int, count: int = 100) -> InstructionList:
    """A start value and `count` steps. Each changes the value and leaves it at 4 to 6 digits."""
    rng = random.Random(seed)
    start = value = rng.randint(LOWEST, 99_999)
    steps: list[Instruction] = []
    while len(steps) < count:
        (kind,) = rng.choices(KINDS, [len(kind.wordings) for kind in KINDS])
        operands = [n for n in kind.operands if value % n == 0] if kind.divides else kind.operands
        if not operands:
            continue
        n = rng.choice(operands)
        result = kind.apply(value, n)
        if LOWEST <= result <= HIGHEST and result != value:
            steps.append(_instruction(kind, rng.choice(kind.wordings), n))
            value = result
    return InstructionList(start, steps)


def _instruction(kind: _Kind, wording: str, n: int) -> Instruction:
    return Instruction(wording.format(n=n), lambda value: kind.apply(value, n))
