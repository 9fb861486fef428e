"""textarena's Mastermind as a domain: pip install textarena, then run -f mastermind.yaml."""

import math
import re
from itertools import permutations

import textarena

from tachava import Domain, Illegal

CODES = [" ".join(code) for code in permutations("123456", 4)]
Clues = list[list[str]]  # the belief: each guess, with the pegs that it got


def pegs(guess: str, code: str) -> str:
    black = sum(a == b != " " for a, b in zip(guess, code, strict=True))
    return f"{black} black, {len({*guess.split()} & {*code.split()}) - black} white"


class Mastermind(Domain[Clues]):
    rules = "Guess 4 different digits from 1 to 6, as 1 2 3 4. Black: in place. White: elsewhere."
    task, goal, step_budget, undoable = "Crack the code.", "4 black, 0 white", 20, False

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def start(self) -> Clues:
        return []

    def fitting(self, belief: Clues) -> list[str]:
        return [code for code in CODES if all(pegs(guess, code) == got for guess, got in belief)]

    def brief(self, belief: Clues) -> str:
        lines = [f"{guess} got {got}" for guess, got in belief]
        return "\n".join([*lines, f"Some codes that fit: {'; '.join(self.fitting(belief)[:3])}"])

    def predict(self, belief: Clues, action: str) -> Clues:
        if action not in self.fitting(belief):
            raise Illegal("it is not a code that fits all the pegs so far")
        return belief

    def perform(self, belief: Clues, action: str, predicted: Clues) -> Clues:
        game = textarena.make("Mastermind-v0")  # played again from its seed, so a run can resume
        game.reset(num_players=1, seed=self.seed)
        over = [game.step(f"[{guess}]")[0] for guess in [*(clue[0] for clue in belief), action]][-1]
        if over and game.close()[0][0] == 1:
            return [*belief, [action, "4 black, 0 white"]]
        black, white = re.findall(r"(\d) black peg\(s\), (\d)", game.get_observation()[1])[-1]
        return [*belief, [action, f"{black} black, {white} white"]]

    def uncertainty(self, belief: Clues) -> float:
        return math.log2(len(self.fitting(belief)))

    def holds(self, check: str, belief: Clues) -> bool:
        return any(got == check for _, got in belief)
