"""A small cryptic crossword: run -f crossword.yaml.

Lengths, crossings and anagrams are checked. What a word means is not, so read the result.
"""

import re
from typing import Any

from tachava import Domain, Example, Illegal

Answers = dict[str, str]  # the belief: the word for each clue that has one


class Crossword(Domain[Answers]):
    task, goal, backtracks = "Solve the cryptic crossword.", "every clue is answered", True
    rules = (
        "Each clue holds a definition and some wordplay, often a word whose letters are to be "
        "rearranged. Write each answer as NUMBER DIRECTION: WORD, such as 7 down: horse."
    )
    examples = (
        Example("Open, 7 down, fits h.... | Shore changed for an animal (5)", "7 down: horse"),
    )

    def __init__(self, clues: dict[str, dict[str, Any]]) -> None:
        self.clues, self.step_budget = clues, len(clues)

    def start(self) -> Answers:
        return {}

    def cells(self, name: str) -> list[tuple[int, int]]:
        (row, column), length = self.clues[name]["at"], re.findall(r"\d+", self.clues[name]["clue"])
        down = name.endswith("down")
        return [(row + n * down, column + n * (not down)) for n in range(int(length[-1]))]

    def pattern(self, belief: Answers, name: str) -> str:
        grid = {
            cell: letter
            for other, word in belief.items()
            for cell, letter in zip(self.cells(other), word, strict=True)
        }
        return "".join(grid.get(cell, ".") for cell in self.cells(name))

    def brief(self, belief: Answers) -> str:
        return "\n".join(
            f"{name} is {belief[name]}"
            if name in belief
            else f"Open, {name}, fits {self.pattern(belief, name)} | {clue['clue']}"
            for name, clue in self.clues.items()
        )

    def parse(self, text: str) -> str:
        if not (found := re.fullmatch(r"(\d+) ?(across|down)\W+(\w+)\W*", text.strip().lower())):
            raise Illegal("write it as 7 down: horse")
        return "{} {}: {}".format(*found.groups())

    def predict(self, belief: Answers, action: str) -> Answers:
        name, word = action.split(": ")
        if name not in self.clues or name in belief:
            raise Illegal(f"{name} is not an open clue")
        if len(word) != len(self.cells(name)):
            raise Illegal(f"{name} has {len(self.cells(name))} letters")
        return {**belief, name: word}

    def verify(self, belief: Answers, action: str, predicted: Answers) -> list[str]:
        name, word = action.split(": ")
        pattern, letters = self.pattern(belief, name), self.clues[name].get("anagram")
        if letters and (sorted(word) != sorted(letters.lower()) or word == letters.lower()):
            return [f"it must rearrange the letters of {letters}"]
        return [] if re.fullmatch(pattern, word) else [f"the crossing words need {pattern}"]

    def holds(self, check: str, belief: Answers) -> bool:
        return belief.keys() == self.clues.keys()
