"""Works out how many rows go into a call, and which rows share one.

Rows are batched differently for each voter, so any two rows share at most one call. A row that
holds a prompt injection can therefore corrupt at most one vote on any other row.
"""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

from ....engine.runtime.run import Run
from ....models import schemas
from ....state.profile import Profile
from ....state.settings import Settings
from ..prompts import RowFormat
from ..table.dataset import RowSet

T = TypeVar("T")

# The rows to a call at first.
FIRST_SIZE = 8
# The rows of one call take at most this part of the window, since a full one is read less well.
WINDOW_SHARE = 4
# Each voter's calls for a full block of rows. It is a prime.
CALLS_A_BLOCK = 17
# Rows that are also asked alone: in every block, and in one where any of those differs.
AUDITS, MOST_AUDITS = 4, 12
# The share of those that may differ before the calls count as too large.
TOLERANCE = 0.2
# The share of rows with unusable or differing replies from which a new job stops sharing calls.
MOST_TROUBLED = 0.45


def most_rows(dataset: RowSet, run: Run) -> int:
    """The most rows to a call. The strategies `single` and `debate` ask for each row alone."""
    if run.settings.strategy not in ("tac", "vote") or run.profile("worker").one_row_per_call:
        return 1
    return rows_within(RowFormat(dataset).answer_schema(run)["properties"], run.settings)


def rows_within(outputs: Mapping[str, Any], settings: Settings) -> int:
    """The rows to a call that the settings and the outputs' schemas allow."""
    choices = schemas.values_in([*outputs.values()])
    return max(1, min(settings.rows_per_call, schemas.MOST_VALUES // max(1, choices)))


def room_of(profile: Profile, dataset: RowSet) -> int:
    """The tokens of the rows of one call. Where answers may be as long, the reply bounds them."""
    room = profile.prompt_tokens // WINDOW_SHARE
    return min(room, profile.reply_tokens // 2) if dataset.has_long_answers else room


def block_size(size: int) -> int:
    """The rows that fill every call of a block."""
    return size * _prime_from(max(size, CALLS_A_BLOCK))


def calls_for(rows: int, size: int, voters: int) -> int:
    """The calls that each voter makes. Several voters need room to keep the rows apart."""
    least = -(-rows // size)
    return least if voters == 1 else _prime_from(max(least, math.isqrt(rows - 1) + 1, voters, 3))


def is_worthwhile(rows: int, calls: int, voters: int) -> bool:
    """Whether so many calls for each voter save enough to pay for their audits."""
    return rows >= (max(6, 1.5 * calls) if voters > 1 else 2)


def first_audits(rows: int) -> int:
    return min(AUDITS, -(-rows // 4))


def calls_for_job(rows: int, most: int, voters: int) -> int:
    """The calls for the first samples of so many rows, if every audit agrees."""
    total, size = 0, min(most, FIRST_SIZE)
    while rows:
        block = min(rows, block_size(size))
        calls = calls_for(block, size, voters)
        is_shared = size > 1 and is_worthwhile(block, calls, voters)
        each = voters * calls + first_audits(block) if is_shared else voters * block
        times = rows // block if size == most else 1
        total, rows = total + times * each, rows - times * block
        size = grown(size, -(-block // calls), most)
    return total


def assigned(rows: Sequence[T], calls: int, voter: int) -> list[list[T]]:
    """One voter's calls. With `calls` from `calls_for`, no two rows meet for two voters."""
    groups: list[list[T]] = [[] for _ in range(calls)]
    for place, row in enumerate(rows):
        line, column = divmod(place, calls)
        groups[(column + voter * line) % calls].append(row)
    for number, group in enumerate(groups):
        random.Random(voter * calls + number).shuffle(group)
    return groups


def is_too_large(audited: int, differed: int) -> bool:
    return differed > max(1, TOLERANCE * audited)


def is_failing(asked: int, troubled: int) -> bool:
    """A few rows prove nothing, and cost little."""
    return asked >= FIRST_SIZE and troubled > MOST_TROUBLED * asked


def grown(size: int, used: int, most: int) -> int:
    """The size after calls of `used` rows on which every audit agreed."""
    return min(most, max(size, 2 * used))


def _prime_from(least: int) -> int:
    return next(n for n in count(least) if all(n % d for d in range(2, math.isqrt(n) + 1)))
