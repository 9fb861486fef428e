"""The Towers of Hanoi. The verifier knows the rules, the goal and the budget, and no solution."""

import re
from functools import lru_cache
from typing import Any

from ...engine.domain.base import EVERYTHING, Domain, Example
from ...state.errors import Illegal, InputError, RedFlag

PEGS = "ABC"
MOST_DISKS = 40

_MOVE = re.compile(
    r"(?:move\W+)?(?:disk\W*)?(\d{1,3})\W*(?:from\W+)?(?:peg\W+)?([abc])\W*(?:to\W+)?"
    r"(?:peg\W+)?([abc])\W*",
    re.IGNORECASE,
)
_PEG = re.compile(r"([abc])\s*[=:]\s*\[([\d\s,]*)\]", re.IGNORECASE)


class Hanoi(Domain[str]):
    """Move a tower from peg A to peg C.

    A belief is the peg of each disk, smallest first: "AAC" has disk 3 on peg C.
    """

    rules = (
        "Towers of Hanoi. Pegs are listed from bottom to top. Only a top disk moves, and never "
        "onto a smaller one. Write a move as DISK FROM TO. Reach the goal in the fewest moves: "
        "take the largest disk that is not on its goal peg. If smaller disks are on it or on that "
        "peg, their goal is the third peg, and the same rule applies to them; otherwise move it."
    )
    examples = (
        Example(
            "A=[2,1] B=[] C=[]\nGoal: A=[] B=[] C=[2,1]",
            "1 A B",
            "2 must go to C, so 1 goes to B.",
        ),
        Example(
            "A=[] B=[1] C=[2]\nGoal: A=[] B=[] C=[2,1]", "1 B C", "2 is in place, and 1 is free."
        ),
        Example(
            "A=[3,2] B=[] C=[1]\nGoal: A=[] B=[] C=[3,2,1]",
            "2 A B",
            "3 must go to C, so 2 goes to B, which is empty.",
            mistake="1 C B",
            flaw="Disk 2 needs B, and 1 would block it.",
        ),
    )
    planning = (
        "Towers of Hanoi. Pegs are listed from bottom to top. Only a top disk moves, and never "
        "onto a smaller one; a tower of n disks takes 2^n - 1 moves. Split the goal into positions "
        "on the shortest way to it, of similar distance. Write each as POSITION in MOVES, counted "
        "from the one before. The last is the goal."
    )
    planning_examples = (
        Example(
            "A=[3,2,1] B=[] C=[]\nGoal: A=[] B=[] C=[3,2,1] in 7\nSplit it into 2 to 2 subgoals.",
            "A=[] B=[2,1] C=[3] in 4\nA=[] B=[] C=[3,2,1] in 3",
            "Two disks go to B in 3 moves, and 3 goes to C.",
            mistake="A=[3] B=[] C=[2,1] in 3\nA=[] B=[] C=[3,2,1] in 4",
            flaw="The small disks would block C.",
        ),
        Example(
            "A=[4] B=[3,2,1] C=[]\nGoal: A=[] B=[] C=[4,3,2,1] in 8\n"
            "Split it into 2 to 3 subgoals.",
            "A=[2,1] B=[3] C=[4] in 4\nA=[] B=[] C=[4,3,2,1] in 4",
            "4 goes to C, and two disks clear the way for 3.",
        ),
    )

    def __init__(self, disks: int = 3) -> None:
        if type(disks) is not int or not 1 <= disks <= MOST_DISKS:
            raise InputError(f"disks must be a whole number from 1 to {MOST_DISKS}, not {disks!r}.")
        self.disks = disks
        self.step_budget = 2**disks - 1
        self.task = f"Move {disks} disks from peg A to peg C in {self.step_budget} moves."
        self.goal = _shown("C" * disks)

    def _spec(self) -> dict[str, Any]:
        return {"disks": self.disks} if type(self) is Hanoi else {}

    def start(self) -> str:
        return "A" * self.disks

    def brief(self, belief: str) -> str:
        return _shown(belief)

    def parse(self, text: str) -> str:
        return _move(text)

    def predict(self, belief: str, action: str) -> str:
        number, source, target = action.split()
        disk = int(number)
        if not 1 <= disk <= self.disks:
            raise Illegal(f"there is no disk {disk}")
        if belief.find(source) != disk - 1:
            raise Illegal(f"disk {disk} is not the top disk of {source}")
        if source == target:
            raise Illegal("a disk must move to another peg")
        if 0 <= (top := belief.find(target)) < disk:
            raise Illegal(f"disk {disk} cannot go onto the smaller disk {top + 1}")
        return f"{belief[: disk - 1]}{target}{belief[disk:]}"

    def parse_check(self, text: str) -> str:
        return _shown(_position(text, self.disks))

    def holds(self, check: str, belief: str) -> bool:
        return _position(check, self.disks) == belief

    def pins(self, check: str) -> frozenset[str]:
        # Only one way is short enough for the budget, so reaching the goal confirms every move.
        return EVERYTHING

    def dump(self, belief: str) -> str:
        return belief

    def load(self, text: str) -> str:
        return text

    def result(self, belief: str) -> dict[str, list[int]]:
        return {peg: [d for d in range(self.disks, 0, -1) if belief[d - 1] == peg] for peg in PEGS}


_NUMBERS = [str(disk) for disk in range(MOST_DISKS, 0, -1)]


def _shown(position: str) -> str:
    stacks: dict[str, list[str]] = {"A": [], "B": [], "C": []}
    for peg, number in zip(position[::-1], _NUMBERS[-len(position) :], strict=True):
        stacks[peg].append(number)
    return f"A=[{','.join(stacks['A'])}] B=[{','.join(stacks['B'])}] C=[{','.join(stacks['C'])}]"


@lru_cache(maxsize=512)
def _move(text: str) -> str:
    match = _MOVE.fullmatch(text.strip()) if len(text) < 80 else None
    if match is None:
        raise RedFlag("the action is not of the form DISK FROM TO")
    return f"{int(match[1])} {match[2].upper()} {match[3].upper()}"


@lru_cache(maxsize=256)
def _position(text: str, disks: int) -> str:
    placed = [
        (int(number[:9]), peg.upper())
        for peg, numbers in _PEG.findall(text)
        for number in re.findall(r"\d+", numbers)
    ]
    if sorted(disk for disk, _ in placed) != list(range(1, disks + 1)):
        raise Illegal(f"a position must place disks 1 to {disks} once each, as A=[…] B=[…] C=[…]")
    return "".join(peg for _, peg in sorted(placed))
