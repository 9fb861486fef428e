"""The stored form of a learned rule, and how often its answers are audited."""

import math
import zlib
from typing import Literal

from typing_extensions import TypedDict

# About this many audits fall on each stretch in which a rule's uses grow e-fold.
AUDITS = 2.5
# The share at first, and the share below which it never falls.
FIRST_RATE, LEAST_RATE = 1 / 4, 1 / 5000


class Rule(TypedDict):
    """Code for one recurring decision, with the evidence for it."""

    number: int
    subject: str  # the decisions that it is for, such as a wording
    facts: int  # how many answers the user had given: a further one calls for a new rule
    status: Literal["draft", "trial", "adopted", "retired", "failed"]
    code: str
    origin: str  # the step that it was written for
    rivals: list[str]  # other workers' code, which no decision has told from it yet
    suspects: list[str]  # conditions under which advocates doubt it
    cases: list[tuple[int, str]]  # decided steps, each with its key in the journal
    kinds: list[str]  # the branches and the kinds of case on which the models agreed with it
    matched: int  # decisions that it was not built from, and that it predicted
    audits: int  # single samples that agreed with it
    uses: int
    writes: int  # times that workers were asked for code, for its predecessors too
    since: int | None  # the first step that it or a predecessor decided
    inherits: bool  # a predecessor's steps are yet to be worked out again
    flaw: str  # why it was retired, or failed


def new_rule(number: int, subject: str, facts: int) -> Rule:
    return {
        "number": number,
        "subject": subject,
        "facts": facts,
        "status": "draft",
        "code": "",
        "origin": "",
        "rivals": [],
        "suspects": [],
        "cases": [],
        "kinds": [],
        "matched": 0,
        "audits": 0,
        "uses": 0,
        "writes": 0,
        "since": None,
        "inherits": False,
        "flaw": "",
    }


def successor(rule: Rule, number: int) -> Rule:
    """The rule that follows a retired one. It inherits that rule's cases and its steps."""
    return {
        **new_rule(number, rule["subject"], rule["facts"]),
        "origin": rule["origin"],
        "rivals": rule["rivals"],
        "suspects": rule["suspects"],
        "cases": rule["cases"],
        "writes": rule["writes"],
        "since": rule["since"],
        "inherits": rule["since"] is not None,
    }


def audit_rate(uses: int) -> float:
    """The share of a rule's answers that are audited, after so many uses."""
    return max(LEAST_RATE, AUDITS / (uses + AUDITS / FIRST_RATE))


def expected_audits(uses: int) -> float:
    falling = min(uses, AUDITS / LEAST_RATE)
    return AUDITS * math.log1p(falling * FIRST_RATE / AUDITS) + (uses - falling) * LEAST_RATE


def is_drawn(seed: str, step: int, rate: float) -> bool:
    """Whether a step is audited. The same seed and step always give the same answer."""
    # A checksum is linear, so neighbouring steps would share their fate without the mixing.
    stamp = zlib.crc32(f"{seed} audit {step}".encode())
    return (stamp ^ stamp >> 15) * 0x9E3779B1 % 2**32 < rate * 2**32
