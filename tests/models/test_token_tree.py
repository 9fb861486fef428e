import random
from collections import Counter

import pytest

from tachava.engine.roles.prompts import TEXT, array, one_of, record
from tachava.models.local.token_tree import TokenTree, fits

SCHEMA = record(actions=array(one_of(["a", "b"]), 1, least=1), sure={"type": "boolean"})


def test_draws_follow_the_kept_odds_and_stop_where_the_model_must_go_on():
    root, rng = TokenTree(), random.Random(1)
    root.grow([("x", {"x": 1.0}), ("+", {"+": 0.7, "-": 0.3}), ("1", {"1": 0.5, "": 0.5})])
    walks = [root.walk(rng) for _ in range(4000)]
    counts = Counter(("".join(tokens), branch.ends) for tokens, branch in walks)
    assert counts.keys() == {("x+1", True), ("x+", True), ("x-", False)}
    assert counts["x-", False] / 4000 == pytest.approx(0.3, abs=0.03)
    assert counts["x+1", True] / 4000 == pytest.approx(0.35, abs=0.03)


def test_a_continued_branch_is_known_from_then_on():
    root = TokenTree()
    root.grow([("a", {"a": 1e-9, "b": 1.0})])
    _, branch = root.walk(random.Random(1))
    branch.grow([("c", {"c": 1.0})])
    tokens, branch = root.walk(random.Random(2))
    assert (tokens, branch.ends) == (["b", "c"], True)


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ('{"actions": ["a"], "sure": true}', True),
        ('{"actions": ["a", "b"], "sure": true}', False),
        ('{"actions": ["c"], "sure": true}', False),
        ('{"actions": [], "sure": true}', False),
        ('{"actions": ["a"], "sure": 1}', False),
        ('{"actions": ["a"]}', False),
        ('{"actions": ["a"], "sure": true} ok', False),
    ],
)
def test_a_continued_reply_counts_only_if_the_grammar_could_have_written_it(text, allowed):
    assert fits(text, SCHEMA) is allowed
    assert fits(text, record(other=TEXT)) is False
