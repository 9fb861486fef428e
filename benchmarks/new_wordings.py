"""30 steps in six wordings that were written after the prompts, on the embedded model.

No prompt may ever be given one of these wordings. To measure after a change of the prompts, write
six new ones.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Callable

from instruction_lists import Instruction, InstructionList
from instructions import solved
from paired import Paired

from tachava.models.role_models import EMBEDDED_SMALL

WORDINGS: dict[str, Callable[[int, int], int]] = {
    "A refund of {n} is paid back in": lambda value, n: value + n,
    "Knock {n} off what we have": lambda value, n: value - n,
    "Work out what is left of {big} once this is spent, and keep that": lambda v, n: 1000 * n - v,
    "Lose {n}, and take what remains twice": lambda value, n: (value - n) * 2,
    "Three deposits of {n} each arrive": lambda value, n: value + 3 * n,
    "Quadruple it, with {n} more for luck": lambda value, n: value * 4 + n,
}
EACH = 5


def steps(seed: int) -> InstructionList:
    rng = random.Random(seed)

    def step(wording: str) -> Instruction:
        n, change = rng.randint(101, 989), WORDINGS[wording]
        return Instruction(wording.format(n=n, big=1000 * n), lambda value: change(value, n))

    order = rng.sample([*WORDINGS] * EACH, EACH * len(WORDINGS))
    return InstructionList(rng.randint(1000, 9999), [step(wording) for wording in order])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategies", nargs="+", default=["single", "vote", "tac"])
    parser.add_argument("--model", default=EMBEDDED_SMALL)
    options = parser.parse_args()
    for strategy in options.strategies:
        model, listed, total = Paired(spec=options.model), steps(1), Counter[str]()
        value = listed.start
        # Each step starts from the right value, so that one that stops the run costs no other.
        for step in listed.steps:
            total.update(solved(model, InstructionList(value, [step]), 1, strategy))
            value = step.apply(value)
        print(json.dumps({"strategy": strategy, **total, "cpu_seconds": round(model.seconds)}))


if __name__ == "__main__":
    main()
