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

from tachava.models.roster import EMBEDDED_SMALL

WORDINGS: dict[str, Callable[[int, int], int]] = {
    "Tack {n} onto the running figure": lambda value, n: value + n,
    "A fee of {n} comes out of it": lambda value, n: value - n,
    "Find how far it falls short of {big}, and carry that on": lambda value, n: 1000 * n - value,
    "It gains {n}, and then the whole is doubled": lambda value, n: (value + n) * 2,
    "Shave {n} from it twice over": lambda value, n: value - 2 * n,
    "Treble the amount, less {n}": lambda value, n: value * 3 - n,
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
