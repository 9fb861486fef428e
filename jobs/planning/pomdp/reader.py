"""Reads Cassandra's `.pomdp` format."""

import math
import re
from collections.abc import Iterator, Sequence

from ....files.textfile import LineError
from ....state.errors import InputError
from ....state.text import suggestion
from .tables import Distribution, PomdpTables, RewardRules

MOST_NAMES = 100_000
MOST_ROWS = 500_000  # states times actions
MOST_CELLS = 5_000_000  # probabilities that are written, with wildcards spelt out
# Files round to a few digits, so a long row may be off by more than a short one.
TOLERANCE = 1e-3

_SETS = ("states", "actions", "observations")
_HEADINGS = (*_SETS, "discount", "values", "start", "t", "o", "r")
_TOKEN = re.compile(r"[:*]|[^\s:*]+")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_INDEX = re.compile(r"\d+", re.ASCII)


def read_pomdp(text: str, name: str) -> PomdpTables:
    """Parse a file's text. Raises `InputError`, as `FILE:LINE: cause`."""
    try:
        return _PomdpReader(text).read()
    except LineError as error:
        raise InputError(f"{name}:{error.line}: {error}") from None


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    for number, line in enumerate(text.split("\n"), 1):
        for match in _TOKEN.finditer(line.partition("#")[0]):
            yield match[0], number


class _Table:
    """Probabilities by action and state, with the line that last wrote to each row."""

    def __init__(self, actions: int, states: int) -> None:
        self.rows: list[list[Distribution]] = [[{} for _ in range(states)] for _ in range(actions)]
        self.lines = [[0] * states for _ in range(actions)]


class _PomdpReader:
    def __init__(self, text: str) -> None:
        self._source = _tokens(text)
        self._ahead: list[tuple[str, int]] = []
        self._line = 1
        self._names: dict[str, list[str]] = {}
        self._places: dict[str, dict[str, int]] = {}
        self._discount: float | None = None
        self._sign: int | None = None
        self._start: Distribution | None = None
        self._tables: dict[str, _Table] = {}
        self._rewards = RewardRules()
        self._rewarded = False
        self._cells = 0

    def read(self) -> PomdpTables:
        while self._peek():
            if not self._at_heading():
                raise self._fault(
                    f"{self._take()[:40]!r} is out of place; a row or matrix before it may be too "
                    "long, or a heading such as T: may be misspelt"
                )
            heading = self._take().lower()
            kind = self._take().lower() if self._peek() != ":" else ""
            self._take()
            if heading in _SETS:
                self._declare(heading)
            elif heading == "start":
                self._read_start(kind)
            elif heading in ("t", "o"):
                self._read_chances(heading)
            elif heading == "r":
                self._read_rewards()
            else:
                self._read_setting(heading)
        self._require_sets("the end of the file")
        states = len(self._names["states"])
        return PomdpTables(
            *(self._names[name] for name in _SETS),  # pyright: ignore[reportCallIssue]
            discount=1.0 if self._discount is None else self._discount,
            start=self._start or dict.fromkeys(range(states), 1 / states),
            transitions=self._checked("t"),
            emissions=self._checked("o"),
            rewards=self._rewards,
        )

    def _peek(self, place: int = 0) -> str:
        while len(self._ahead) <= place:
            if (token := next(self._source, None)) is None:
                return ""
            self._ahead.append(token)
        return self._ahead[place][0]

    def _take(self) -> str:
        if not self._peek():
            raise self._fault("the file ends in the middle of an entry")
        word, self._line = self._ahead.pop(0)
        return word

    def _fault(self, cause: str) -> LineError:
        return LineError(self._line, cause)

    def _at_heading(self) -> bool:
        word = self._peek().lower()
        if word == "start" and self._peek(1).lower() in ("include", "exclude"):
            return self._peek(2) == ":"
        return word in _HEADINGS and self._peek(1) == ":"

    def _words(self) -> list[tuple[str, int]]:
        words: list[tuple[str, int]] = []
        while self._peek() and not self._at_heading():
            if self._peek(1) == ":":
                raise self._fault(f"{self._take()[:40]!r} is no heading of the format")
            words.append((self._take(), self._line))
            if len(words) > MOST_NAMES:
                raise self._fault(f"the list has over {MOST_NAMES:,} entries")
        return words

    def _number(self, word: str, what: str) -> float:
        if not _NUMBER.fullmatch(word) or not abs(number := float(word)) < 1e100:
            raise self._fault(f"{what} should be here, and {word[:40]!r} is not one")
        return number

    def _chance(self, word: str) -> float:
        if not 0 <= (chance := self._number(word, "a probability")) <= 1 + TOLERANCE:
            raise self._fault(f"{word[:40]} is no probability; it must be from 0 to 1")
        return chance

    def _read_setting(self, heading: str) -> None:
        word = self._take()
        if (self._discount if heading == "discount" else self._sign) is not None:
            raise self._fault(f"{heading} is given twice")
        if heading == "discount":
            self._discount = self._number(word, "a number")
            if not 0 <= self._discount <= 1:
                raise self._fault(f"the discount must be from 0 to 1, not {word[:40]}")
        elif word.lower() not in ("reward", "rewards", "cost", "costs") or self._rewarded:
            raise self._fault("values must be reward or cost, and come before the first R:")
        else:
            self._sign = -1 if word.lower().startswith("cost") else 1

    def _declare(self, kind: str) -> None:
        if kind in self._names:
            raise self._fault(f"the {kind} are declared twice")
        names = [word for word, _ in self._words()]
        if len(names) == 1 and _INDEX.fullmatch(names[0]):
            if len(names[0]) > 9 or int(names[0]) > MOST_NAMES:
                raise self._fault(f"{names[0][:40]} {kind} are too many; at most {MOST_NAMES:,}")
            names = [str(index) for index in range(int(names[0]))]
        for index, name in enumerate(names):
            if name in ":*" or (_NUMBER.fullmatch(name) and name != str(index)):
                raise self._fault(f"{name[:40]!r} cannot name one of the {kind}")
            if name.endswith((",", ";")):
                raise self._fault(f"{name[:40]!r} ends in punctuation; part names by spaces alone")
        if not names:
            raise self._fault(f"there are no {kind}; give their number or their names")
        if len(set(names)) < len(names):
            raise self._fault(f"two of the {kind} have the same name")
        self._names[kind] = names
        places = self._places[kind] = {name.lower(): i for i, name in enumerate(names)}
        places.update({name: index for index, name in enumerate(names)})
        rows = len(self._names.get("states", "1")) * len(self._names.get("actions", "1"))
        if rows > MOST_ROWS:
            raise self._fault(f"states times actions is {rows:,}, and at most {MOST_ROWS:,} fit")

    def _require_sets(self, before: str) -> None:
        if missing := [kind for kind in _SETS if kind not in self._names]:
            raise self._fault(f"`{missing[0]}:` must be declared before {before}")

    def _index(self, kind: str, word: str) -> int | None:
        """None for the wildcard."""
        names, places = self._names[kind], self._places[kind]
        if word == "*":
            return None
        if (place := places.get(word, places.get(word.lower()))) is not None:
            return place
        if _INDEX.fullmatch(word) and len(word) < 10 and int(word) < len(names):
            return int(word)
        hint = suggestion(word, names[:1000], kind) if not names[0].isdigit() else ""
        raise self._fault(f"{word[:40]!r} is not one of the {len(names):,} {kind}. {hint}".strip())

    def _each(self, kind: str, index: int | None) -> Sequence[int]:
        return range(len(self._names[kind])) if index is None else (index,)

    def _read_start(self, kind: str) -> None:
        if "states" not in self._names or self._start is not None:
            raise self._fault("start must come once, after the states are declared")
        count, line, words = len(self._names["states"]), self._line, self._words()
        texts = [word for word, _ in words]
        is_one = len(texts) == 1 and _INDEX.fullmatch(texts[0]) and (count > 1 or texts == ["0"])
        if not kind and [text.lower() for text in texts] == ["uniform"]:
            chosen = set(range(count))
        elif kind or is_one or not any(map(_NUMBER.fullmatch, texts)):
            named = (self._index("states", word) for word, self._line in words)
            chosen = {state for index in named for state in self._each("states", index)}
            chosen = set(range(count)) - chosen if kind == "exclude" else chosen
        else:
            row = [self._chance(word) for word, self._line in words]
            if len(row) != count:
                raise LineError(line, f"start has {len(row)} probabilities for {count} states")
            self._start = _unit({s: p for s, p in enumerate(row) if p}, line, "start's")
            return
        if not chosen:
            raise LineError(line, "start leaves no state to start in")
        self._start = dict.fromkeys(sorted(chosen), 1 / len(chosen))

    def _address(self, heading: str, kinds: Sequence[str]) -> list[int | None]:
        """The indexes between an entry's colons. Some writers put one more before the number."""
        self._require_sets(f"the first {heading.upper()}:")
        address = [self._index(kinds[0], self._take())]
        while self._peek() == ":":
            self._take()
            if len(address) == len(kinds):
                break
            address.append(self._index(kinds[len(address)], self._take()))
        return address

    def _spend(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MOST_CELLS:
            raise self._fault(f"the tables grow beyond {MOST_CELLS:,} entries, too many to hold")

    def _table(self, heading: str) -> _Table:
        if heading not in self._tables:
            self._tables[heading] = _Table(len(self._names["actions"]), len(self._names["states"]))
        return self._tables[heading]

    def _read_chances(self, heading: str) -> None:
        target = "states" if heading == "t" else "observations"
        address = self._address(heading, ("actions", "states", target))
        table, width = self._table(heading), len(self._names[target])
        actions = self._each("actions", address[0])
        states = self._each("states", address[1] if len(address) > 1 else None)

        def write(rows: Sequence[int], row: Distribution, *, whole: bool = True) -> None:
            self._spend(len(actions) * len(rows) * max(1, len(row)))
            for action in actions:
                for state in rows:
                    kept = {} if whole else table.rows[action][state]
                    kept.update(row)
                    table.rows[action][state], table.lines[action][state] = kept, self._line

        word = self._peek().lower()
        if len(address) == 3:
            chance = self._chance(self._take())
            if address[2] is None:
                write(states, dict.fromkeys(range(width), chance) if chance else {})
            else:
                write(states, {address[2]: chance}, whole=False)
        elif word == "uniform":
            self._take()
            write(states, dict.fromkeys(range(width), 1 / width))
        elif word == "reset" and heading == "t":
            self._take()
            write(states, self._start or dict.fromkeys(range(width), 1 / width))
        elif word == "identity":
            self._take()
            if width != len(self._names["states"]):
                raise self._fault("identity needs as many observations as states")
            for state in states:
                write((state,), {state: 1.0})
        else:
            for rows in [states] if len(address) == 2 else ((state,) for state in states):
                row = [self._chance(word) for word in self._row(width)]
                write(rows, {place: p for place, p in enumerate(row) if p})

    def _row(self, width: int) -> Iterator[str]:
        for count in range(width):
            if not self._peek() or self._at_heading():
                raise self._fault(f"a row ends after {count} of its {width} numbers")
            yield self._take()

    def _read_rewards(self) -> None:
        address = self._address("r", ("actions", "states", "states", "observations"))
        if len(address) < 2:
            raise self._fault("R: needs at least an action and a state, as in R: a : s : * : * 1")
        self._rewarded, sign = True, self._sign or 1
        action, state = address[:2]
        if len(address) == 4:
            reward = sign * self._number(self._take(), "a number")
            self._rewards.set((action, state, address[2], address[3]), reward)
            return
        for after in address[2:] or range(len(self._names["states"])):
            for seen, word in enumerate(self._row(len(self._names["observations"]))):
                self._spend(1)
                self._rewards.set(
                    (action, state, after, seen), sign * self._number(word, "a number")
                )

    def _checked(self, heading: str) -> list[list[Distribution]]:
        table, noun = self._table(heading), "transition" if heading == "t" else "observation"
        for action, rows in enumerate(table.rows):
            for state, row in enumerate(rows):
                where = f"{self._names['actions'][action]} in state {self._names['states'][state]}"
                line = table.lines[action][state]
                if not line:
                    raise self._fault(f"no {heading.upper()}: entry covers action {where}")
                rows[state] = _unit(row, line, f"for action {where}, the {noun}")
        return table.rows


def _unit(row: Distribution, line: int, whose: str) -> Distribution:
    total = math.fsum(row.values())
    if abs(total - 1) > TOLERANCE:
        raise LineError(line, f"{whose} probabilities sum to {total:.6g}, and must sum to 1")
    return {place: chance / total for place, chance in sorted(row.items()) if chance}
