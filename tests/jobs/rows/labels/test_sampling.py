from collections import Counter

from tachava.jobs.rows.labels.quality import doubt, draw
from tachava.storage.records import StepRecord


def test_doubtful_rows_take_two_fifths_at_most_and_the_most_doubtful_come_first():
    doubtful = list(range(300, 0, -1))
    drawn, random, picked = draw(1000, 50, "s", doubtful)
    assert (len(random), drawn) == (30, random)
    assert picked == [index for index in doubtful if index not in drawn][:20]


def test_random_rows_fill_the_room_that_doubtful_ones_leave():
    first = draw(1000, 50, "s").drawn
    outside = next(index for index in range(1000) if index not in first)
    assert draw(1000, 50, "s", [first[3], outside]) == (first[:49], first[:49], [outside])


def test_a_second_draw_extends_the_first_and_counts_labelled_rows_that_it_hits():
    order = draw(200, 200, "s").drawn
    second = draw(200, 10, "s", labelled={*order[:10], order[12], order[150]})
    assert second.drawn == order[:21]
    assert second.random == [*order[10:12], *order[13:21]]


def test_doubt_does_not_change_a_rows_chance_of_being_drawn():
    hits = Counter(i < 40 for s in range(500) for i in draw(100, 20, str(s), range(40)).drawn)
    assert 0.38 < hits[True] / hits.total() < 0.42


def test_rows_that_all_fit_are_all_random_and_undecided_ones_are_passed_over():
    drawn, random, picked = draw(100, 10, "s", range(10), done=10)
    assert (sorted(drawn), sorted(random), picked) == ([*range(10)], [*range(10)], [])


def test_flagged_rows_rank_first_and_a_unanimous_row_is_not_in_doubt():
    ranked = [
        doubt(StepRecord("", problem="tie"), "unchecked"),
        doubt(StepRecord("a", "vote", {"a": 3}, audit=True), "unchecked"),
        doubt(StepRecord("a", "vote", {"a": 2, "b": 1}), "unchecked"),
        doubt(StepRecord("a", "vote", {"a": 1}), "unchecked"),
        doubt(StepRecord("a", "precedent", {"a": 3}), "unchecked"),
        doubt(StepRecord("a", "vote", {"a": 5, "b": 2}), "agreed"),
    ]
    assert ranked == sorted(ranked)
    assert doubt(StepRecord("a", "vote", {"a": 3}), "agreed") is None
