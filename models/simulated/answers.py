"""The simulated model's answer key: Hanoi, simple sums and spelt-out actions, from the prompt."""

import random
import re
from dataclasses import dataclass
from functools import lru_cache

from .chat_model import ROW_TASK, Puzzle

_POSITION = r"A=\[[\d,]*\] B=\[[\d,]*\] C=\[[\d,]*\]"
_HANOI = re.compile(rf"^({_POSITION})\nGoal: ({_POSITION})(?: in (\d+)\n.* 2 to (\d+))?", re.M)
_CALL = re.compile(r"`([^`]+)`")
_THIRD = {a + b: c for a in "ABC" for b in "ABC" for c in "ABC" if len({a, b, c}) == 3}
# A number, or the name that stands for one when a rule is written.
_NUMBER = r"(-?(?:\d+(?:\.\d+)?|n\d_*))"
# Each wording, and the formula into which its number goes.
_SUMS = [
    (re.compile(pattern.replace("#", _NUMBER), re.IGNORECASE), formula)
    for pattern, formula in (
        (r"(?:start|begin) (?:with|at) #", "value = {}"),
        (r"(?:add|plus|increase (?:it |the value )?by|make the number larger by) #", "value += {}"),
        (r"(?:subtract|minus|take away|decrease (?:it |the value )?by) #", "value -= {}"),
        (r"(?:multiply (?:it )?by|times) #", "value *= {}"),
        (r"divide (?:it )?by #", "value /= {}"),
        (r"move north.* #\)", "y += {}"),
        (r"move east.* #\)", "x += {}"),
        (r"move south.* #\)", "y -= {}"),
        (r"move west.* #\)", "x -= {}"),
        (
            r"if the value is even, add #; if it is odd, subtract 1",
            "value += -1 if value % 2 else {}",
        ),
    )
]


def read_puzzle(prompt: str, plan: bool) -> Puzzle | None:
    if hanoi := _HANOI.search(prompt):
        start, goal = _pegs(hanoi[1]), _pegs(hanoi[2])
        return _Split(start, goal, int(hanoi[3]), int(hanoi[4])) if plan else _Move(start, goal)
    if plan:
        task = re.search(r"^Task: (.*)", prompt, re.MULTILINE)
        steps = re.split(r"(?:[,.]\s+|\s+(?=and |then ))(?:and |then )*", task[1]) if task else []
        known = steps and all(map(_formula, steps))
        return _Plan(tuple(step.rstrip(".") for step in steps)) if known else None
    steps = tuple(re.findall(r"^Step: (.*)", prompt, re.MULTILINE))
    if call := _CALL.search(steps[0]) if steps else ROW_TASK.search(prompt):
        return _Call(call[1])
    variables = re.search(r"^(.*)\nStep: ", prompt, re.MULTILINE)
    known = steps and all(map(_formula, steps))
    return _Arithmetic(variables[1] if variables else "", steps) if known else None


@lru_cache(maxsize=4096)
def _formula(step: str) -> tuple[str, str] | None:
    text = step.replace("five", "5").rstrip(".")
    return next(((f, m[1]) for wording, f in _SUMS if (m := wording.fullmatch(text))), None)


@dataclass(frozen=True, slots=True)
class _Arithmetic:
    variables: str
    steps: tuple[str, ...]

    @property
    def state(self) -> str:
        return f"{self.variables} {self.steps[0]}"

    def right(self) -> str:
        formula, number = _formula(self.steps[0]) or ("", "")
        return formula.format(number)

    def wrong(self, rng: random.Random) -> str:
        return f"{self.right()}; {self.right().split()[0]} += {rng.choice((-1, 1, 10))}"

    def after(self, action: str) -> "_Arithmetic | None":
        return _Arithmetic(self.state, self.steps[1:]) if len(self.steps) > 1 else None


class _SingleAnswer:
    """A puzzle that no other follows."""

    def after(self, action: str) -> None:
        return None


@dataclass(frozen=True, slots=True)
class _Call(_SingleAnswer):
    """A step that spells its action out, between backticks."""

    state: str

    def right(self) -> str:
        return self.state

    def wrong(self, rng: random.Random) -> str:
        """A digit too many in its last number, or else nothing done at all."""
        slipped = re.sub(r"(\d)(?=\D*$)", rf"\g<1>{rng.randrange(10)}", self.state, count=1)
        return "pass" if slipped == self.state else slipped


@dataclass(frozen=True, slots=True)
class _Plan(_SingleAnswer):
    steps: tuple[str, ...]

    @property
    def state(self) -> str:
        return self.right()

    def right(self) -> str:
        return " | ".join(self.steps)

    def wrong(self, rng: random.Random) -> str:
        place = rng.randrange(len(self.steps))
        return " | ".join((*self.steps[: place + 1], *self.steps[place:]))


@lru_cache(maxsize=64)
def _pegs(position: str) -> str:
    """The peg of each disk, smallest first."""
    stacks = zip("ABC", re.findall(r"\[(.*?)\]", position), strict=True)
    placed = {int(disk): peg for peg, disks in stacks for disk in disks.split(",") if disk}
    return "".join(placed[disk] for disk in sorted(placed))


def _position(pegs: str) -> str:
    disks = range(len(pegs), 0, -1)
    return " ".join(f"{p}=[{','.join(str(d) for d in disks if pegs[d - 1] == p)}]" for p in "ABC")


def _legal_moves(pegs: str) -> list[str]:
    tops = {peg: pegs.find(peg) + 1 or len(pegs) + 1 for peg in "ABC"}
    return [f"{tops[a]} {a} {b}" for a in "ABC" for b in "ABC" if tops[a] < tops[b]]


def _moved(pegs: str, move: str) -> str:
    disk = int(move.split()[0])
    return pegs[: disk - 1] + move[-1] + pegs[disk:]


@dataclass(frozen=True, slots=True)
class _Move:
    state: str
    goal: str

    def right(self) -> str:
        move, spare = (0, "", ""), None
        for disk in range(len(self.state), 0, -1):
            peg, wanted = self.state[disk - 1], spare or self.goal[disk - 1]
            if peg != wanted:
                move, spare = (disk, peg, wanted), _THIRD[peg + wanted]
        return "{} {} {}".format(*move)

    def wrong(self, rng: random.Random) -> str:
        right = self.right()
        return rng.choice([move for move in _legal_moves(self.state) if move != right])

    def after(self, action: str) -> "_Move | None":
        pegs = _moved(self.state, action)
        return None if pegs == self.goal else _Move(pegs, self.goal)


def _to_tower(pegs: str, peg: str) -> int:
    """The moves that gather these disks on one peg."""
    moves = 0
    for disk in range(len(pegs) - 1, -1, -1):
        if pegs[disk] != peg:
            moves, peg = moves + 2**disk, _THIRD[pegs[disk] + peg]
    return moves


def _towards_tower(pegs: str, peg: str, moves: int) -> str:
    """The position after so many of those moves."""
    if moves == 0:
        return pegs
    rest, largest = pegs[:-1], pegs[-1]
    if largest == peg:
        return _towards_tower(rest, peg, moves) + peg
    spare = _THIRD[largest + peg]
    if moves <= (clearing := _to_tower(rest, spare)):
        return _towards_tower(rest, spare, moves) + largest
    return _towards_tower(spare * len(rest), peg, moves - clearing - 1) + peg


@dataclass(frozen=True, slots=True)
class _Split(_SingleAnswer):
    state: str
    goal: str
    budget: int
    parts: int

    def _cuts(self) -> list[tuple[str, int]]:
        """Evenly spaced positions on the shortest way.

        If the budget is too small it is shared out all the same, as a model that wants to please
        would do, so an impossible goal is found out only by trying it.
        """
        start, goal = self.state, self.goal
        disk = max(d for d in range(len(start)) if start[d] != goal[d])
        spare = _THIRD[start[disk] + goal[disk]]
        out = _to_tower(start[:disk], spare)
        distance = out + 1 + _to_tower(goal[:disk], spare)
        parts, total = min(self.parts, distance), min(distance, self.budget)
        cuts: list[tuple[str, int]] = []
        for part in range(1, parts + 1):
            moves = distance * part // parts
            if moves <= out:
                pegs = _towards_tower(start[:disk], spare, moves) + start[disk:]
            else:
                pegs = _towards_tower(goal[:disk], spare, distance - moves) + goal[disk:]
            cuts.append((pegs, total * part // parts - total * (part - 1) // parts))
        return cuts

    def _written(self, cuts: list[tuple[str, int]]) -> str:
        return " | ".join(f"{_position(pegs)} in {moves}" for pegs, moves in cuts)

    def right(self) -> str:
        return self._written(self._cuts())

    def wrong(self, rng: random.Random) -> str:
        """One waypoint is a move away from where it should be."""
        cuts = self._cuts()
        place = rng.randrange(max(1, len(cuts) - 1))
        pegs, moves = cuts[place]
        nearby = [_moved(pegs, move) for move in _legal_moves(pegs)]
        cuts[place] = (rng.choice([near for near in nearby if near != self.state]), moves)
        return self._written(cuts)
