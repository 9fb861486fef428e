"""Under its defaults, tachava gives what a plain loop gives with the same model.

One job of each kind is run. DIFFERENTIAL_JOBS=200 runs that many, of which these are the first.
"""

import os
import random

import pytest
from differential.draws import KINDS
from differential.jobs import Chat
from differential.reader import GUESS
from langchain_core.messages import SystemMessage

JOBS = int(os.environ.get("DIFFERENTIAL_JOBS") or len(KINDS))
LARGE_EVERY = 3


@pytest.mark.parametrize(
    ("kind", "seed"), [([*KINDS][n % len(KINDS)], n // len(KINDS)) for n in range(JOBS)]
)
def test_the_defaults_give_what_a_plain_loop_gives(kind, seed):
    job = KINDS[kind](random.Random(f"{kind} {seed}"), seed % LARGE_EVERY == 0)
    expected = job.plain()
    assert GUESS not in repr(expected)
    assert job.by_tachava(seed) == expected


def test_the_model_is_right_only_when_the_prompt_holds_the_fact():
    fact, question = "The code of locker 7 is k42.", "What is the code of locker 7?"
    answers = [Chat(question, [SystemMessage(told)]).plain()["vote"] for told in (fact, fact[:-3])]
    assert answers == ["k42", GUESS]
