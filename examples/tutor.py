"""A tutor: python tutor.py pupil.txt [MODEL]. The file has a problem, then a step on each line.

Workers only copy out what each step claims, and a machine says whether that is so. A right sum
of the wrong numbers therefore passes.
"""

import re
import sys
from pathlib import Path
from typing import Any

from tachava import Domain, Example, Illegal, Instructions, Settings, Writing, create_solver

NUMBER = re.compile(
    r"\d|\b(zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|hundred"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty)\b",
    re.IGNORECASE,
)


def holds(claim: str) -> bool:
    """To two decimal places, since pupils round."""
    start, end = claim.split("=")
    return Instructions().holds(f"abs(({start}) - ({end})) <= 0.005", {})


class Claims(Domain[str]):
    """The belief is the step's first claim that is false, if it has one."""

    rules = (
        "Copy each sum of the pupil's step as START = END, from where it starts to the number "
        "that the pupil ends with. Correct nothing. Put ; between sums. With no sum, write none."
    )
    examples = (
        Example("Step: Call the width w = (8 - 2) and the height h = 5.", "none"),
        Example("Step: 3 boxes of 12 make 38, and half of 38 is 19.", "3 * 12 = 38; 38 / 2 = 19"),
        Example("Step: So w + h = 6 + 2 * (4 - -1) = 6 + 2 * 3 = 12.", "6 + 2 * (4 - -1) = 12"),
    )

    def start(self) -> str:
        return ""

    def brief(self, belief: str) -> str:
        return ""

    def predict(self, belief: str, action: str) -> str:
        for chain in action.split(";"):
            sums = [side for side in chain.split("=") if re.fullmatch(r"[-+*/(). \d]+", side)]
            if sums[1:] and not holds(claim := f"{sums[0].strip()} = {sums[-1].strip()}"):
                return claim
            if not sums and action != "none":
                raise Illegal("use only numbers, brackets and + - * /, or write none")
        return ""

    def key(self, action: str, predicted: str) -> str:
        return "wrong" if predicted else "right"


def first_mistake(steps: list[str], model: Any = None, **settings: Any) -> tuple[int, str] | None:
    """The step's number, and its false claim. A step that cannot be read is passed over."""
    chosen = Settings(**{"strategy": "vote", "margin": 2, **settings})
    solver = create_solver(model, domain=Claims(), settings=chosen)
    for number, step in enumerate(steps, 1):
        output = solver.invoke({"steps": [step]})
        if output["status"] != "succeeded":
            print(f"Step {number} was not checked. {output['reason']}", file=sys.stderr)
        elif output["result"]:
            return number, output["result"]
    return None


def hint(step: str, claim: str, model: Any = None, **settings: Any) -> str:
    def keeps_the_answer_back(text: str) -> bool:
        """It has no digit, and no number in words."""
        return not NUMBER.search(text)

    task = (
        f"A pupil wrote: {step}\nBut {claim} is false. Write one kind sentence that tells the "
        "pupil which operation to do again. Use no numbers, and do not give the answer."
    )
    domain = Writing([keeps_the_answer_back, "len(text.split()) <= 40"])
    output = create_solver(model, domain=domain, settings=Settings(**settings)).invoke(
        {"steps": [task]}
    )
    return output["result"]["text"] if output["status"] == "succeeded" else "Do this step again."


def main(path: str, model: Any = None) -> None:
    _, *steps = filter(str.strip, Path(path).read_text("utf-8-sig").splitlines())
    if (found := first_mistake(steps, model)) is None:
        print("No false sum was found.")
    else:
        number, claim = found
        print(f"Look at step {number}: {steps[number - 1]}")
        print(hint(steps[number - 1], claim, model))


if __name__ == "__main__":
    main(*sys.argv[1:])
