from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tachava.engine.roles.ruling import Opinion, Terms, needs_second_opinion, rule
from tachava.state.debate import DebateView

TERMS = Terms(margin=3)


def view_of(proposed, objections=(), *, vetoed="", refuted=(), testimony=()):
    """Actions are letters. An objection "ab" attacks a and offers b, and "ab" is also its id."""
    blank = {"flaw": "It is wrong.", "quote": "", "check": ""}
    return DebateView(
        {},
        [{"seat": seat, "wave": 0, "action": action} for seat, action in enumerate(proposed)],
        [
            {"id": pair, "seat": seat, "against": pair[0], "alternative": pair[1:], **blank}
            for seat, pair in enumerate(objections)
        ],
        testimony,
        {
            a: {"key": a, "predicted": None, "veto": "illegal" if a in vetoed else None}
            for a in "abcd"
        },
        dict.fromkeys(refuted, "its check holds"),
    )


def opinion(view, action, *upheld):
    return Opinion(next((c for c in view.candidates() if c.action == action), None), upheld)


def revising(action, *seats):
    return [{"to": "worker", "seat": seat, "revised": action} for seat in seats]


def test_quorum_stands_with_no_opinion_and_keeps_the_objections_as_dissent():
    ruling = rule(view_of("aaa", ["a"]), TERMS, [])
    assert (ruling["action"], ruling["agreed"], len(ruling["dissent"])) == ("a", True, 1)


@pytest.mark.parametrize("choice", ["b", None])
def test_upheld_objections_of_two_advocates_overrule_when_both_orders_agree(choice):
    view = view_of("aaa", ["ab", "a"])
    ruling = rule(view, TERMS, [opinion(view, choice, "ab", "a")] * 2)
    assert (ruling["action"], ruling["standing"], ruling["upheld"]) == (choice, "a", ["ab", "a"])


@pytest.mark.parametrize(
    ("replies", "upheld"),
    [
        pytest.param([("b", "ab")] * 2, ["ab"], id="one advocate"),
        pytest.param([("b", "ab", "a")], ["ab", "a"], id="one order only"),
        pytest.param([("b", "ab", "a"), None], ["ab", "a"], id="second reply red-flagged"),
        pytest.param([("b", "ab", "a"), ("a", "ab", "a")], ["ab", "a"], id="orders disagree"),
        pytest.param([("b", "ab", "a"), (None, "ab", "a")], ["ab", "a"], id="other choices"),
        pytest.param([("b", "ab", "a"), ("b", "ab")], ["ab"], id="one upheld in one order only"),
        pytest.param([("b", "ab", "a"), ("b",)], [], id="both upheld in one order only"),
        pytest.param([("b", "b")] * 2, [], id="objection is to another candidate"),
        pytest.param([("b", "ac")] * 2, [], id="objection was refuted"),
        pytest.param([(None,)] * 2, [], id="rejects all for no reason"),
    ],
)
def test_vote_stands_against_a_consolidator_without_grounds(replies, upheld):
    view = view_of("aaa", ["ab", "b", "ac", "a"], refuted=["ac"])
    ruling = rule(view, TERMS, [reply and opinion(view, *reply) for reply in replies])
    assert (ruling["action"], ruling["agreed"], ruling["upheld"]) == ("a", not upheld, upheld)


def test_a_rival_against_which_an_objection_is_upheld_too_does_not_replace_the_winner():
    view = view_of("aaaab", ["ab", "a", "b"])
    ruling = rule(view, TERMS, [opinion(view, "b", "ab", "a", "b")] * 2)
    assert (ruling["action"], ruling["agreed"], ruling["upheld_of_rivals"]) == ("a", False, ["b"])


def test_two_objections_of_one_advocate_count_as_one():
    view = view_of("aaa", ["ab", "a"])
    view = replace(view, objections=[{**objection, "seat": 0} for objection in view.objections])
    assert rule(view, TERMS, [opinion(view, "b", "ab", "a")] * 2)["action"] == "a"


@pytest.mark.parametrize("terms", [{"follows_failure": True}, {"is_vote": False}])
def test_one_advocate_is_enough_after_a_failed_check_or_against_another_agents_call(terms):
    view = view_of("aaa", ["ab"])
    assert rule(view, replace(TERMS, **terms), [opinion(view, "b", "ab")] * 2)["action"] == "b"


def test_a_vote_that_was_won_before_the_debate_stays_won_while_it_leads():
    view = replace(view_of("bb", ["ab"]), earlier={"a": 3})
    ruling = rule(view, TERMS, [opinion(view, "b", "ab")] * 2)
    assert (ruling["action"], ruling["agreed"], ruling["won"]) == ("a", False, True)


def test_vetoed_action_is_no_candidate_whatever_its_votes():
    view = view_of("aaab", ["ba"], vetoed="a", testimony=revising("a", 3))
    assert [(c.action, c.support) for c in view.candidates()] == [("b", 1)]
    assert not rule(view, TERMS, [])["agreed"]


def test_ruling_names_the_veto_when_nothing_survives():
    ruling = rule(view_of("aa", vetoed="a"), TERMS, [])
    assert ruling["action"] is None and "illegal" in ruling["reason"]


def test_tie_is_settled_by_a_steady_consolidator_and_otherwise_not_at_all():
    view = view_of("aabb")
    a, b = opinion(view, "a"), opinion(view, "b")
    rulings = [rule(view, TERMS, opinions) for opinions in ([a, a], [b, b], [a, b], [])]
    assert [ruling["action"] for ruling in rulings] == ["a", "b", None, None]


def test_revisions_move_the_standing_candidate_only_where_there_was_no_quorum():
    revised = revising("b", 0, 1)
    assert rule(view_of("aaa", testimony=revised), TERMS, [])["action"] == "a"
    assert rule(view_of("aab", testimony=revised), TERMS, [])["action"] == "b"


def test_no_second_opinion_is_paid_for_when_the_first_confirms_a_quorum():
    view = view_of("aaa", ["ab", "a"])
    assert not needs_second_opinion(view, TERMS, opinion(view, "a", "ab"))
    assert not needs_second_opinion(view, TERMS, opinion(view, "b"))
    assert not needs_second_opinion(view, TERMS, opinion(view, "b", "ab"))
    assert needs_second_opinion(view, TERMS, opinion(view, "b", "ab", "a"))


DOCKETS = st.builds(
    view_of,
    st.text("abc", min_size=1, max_size=8),
    st.lists(st.text("abcd", min_size=1, max_size=2), max_size=3, unique=True),
    vetoed=st.text("abcd", max_size=1),
)


@given(DOCKETS, st.data())
def test_consolidator_that_always_picks_the_first_label_never_changes_the_winner(view, data):
    order = data.draw(st.permutations(view.candidates()))
    upheld = tuple(objection["id"] for objection in view.objections)
    opinions = [Opinion(first, upheld) for first in order[:1] + order[-1:]]
    assert rule(view, TERMS, opinions)["action"] == rule(view, TERMS, [])["action"]


@given(DOCKETS, st.sampled_from("abcd"), st.booleans())
def test_second_opinion_is_skipped_only_where_it_could_not_change_the_winner(view, pick, upholds):
    first = opinion(view, pick, *(o["id"] for o in view.objections if upholds))
    alone, twice = (rule(view, TERMS, [first] * count)["action"] for count in (1, 2))
    assert alone == twice or needs_second_opinion(view, TERMS, first)


@given(DOCKETS, st.sampled_from("abcd"), st.booleans())
def test_an_untrusted_consolidator_can_only_break_a_tie(view, pick, follows_failure):
    said = opinion(view, pick, *(objection["id"] for objection in view.objections))
    terms = replace(TERMS, is_trusted=False, follows_failure=follows_failure)
    votes = {candidate.action: candidate.votes for candidate in view.candidates()}
    action = rule(view, terms, [said] * 2)["action"]
    leaders = [a for a in votes if votes[a] == max(votes.values())]
    assert action in leaders or (action is None and len(leaders) != 1)


def test_a_disputed_action_that_nobody_proposes_again_is_still_examined():
    objection = {"id": "R1a", "seat": 0, "against": "taken", "alternative": "other"}
    assert DebateView({}, [], [objection], [], {}, {}).actions() == ["taken", "other"]
