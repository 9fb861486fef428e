"""Which rows share a call, and how many."""

import math
import random
from collections.abc import Sequence
from itertools import count
from typing import TypeVar

T = TypeVar("T")

FIRST_SIZE = 8
# Each voter's calls for a full block of rows. It is a prime.
CALLS_A_BLOCK = 17
# Rows that are also asked alone: in every block, and in one where any of those differs.
AUDITS, MOST_AUDITS = 4, 12
# The share of those that may differ before the calls count as too large.
TOLERANCE = 0.2
# The share of rows with unusable or differing replies from which a new job stops sharing calls.
MOST_TROUBLED = 0.45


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


def seated(rows: Sequence[T], calls: int, voter: int) -> list[list[T]]:
    """One voter's calls. With `calls` from `calls_for`, no two rows meet for two voters.

    So whatever one row makes a model say of its neighbours is at most one vote on each of them.
    """
    groups: list[list[T]] = [[] for _ in range(calls)]
    for place, row in enumerate(rows):
        line, column = divmod(place, calls)
        groups[(column + voter * line) % calls].append(row)
    for number, group in enumerate(groups):
        random.Random(voter * calls + number).shuffle(group)
    return groups


def is_too_large(audited: int, differed: int) -> bool:
    return differed > max(1, TOLERANCE * audited)


def is_failing(heard: int, troubled: int) -> bool:
    """A few rows prove nothing, and cost little."""
    return heard >= FIRST_SIZE and troubled > MOST_TROUBLED * heard


def grown(size: int, used: int, most: int) -> int:
    """The size after calls of `used` rows on which every audit agreed."""
    return min(most, max(size, 2 * used))


def _prime_from(least: int) -> int:
    return next(n for n in count(least) if all(n % d for d in range(2, math.isqrt(n) + 1)))
