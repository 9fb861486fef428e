import pytest
from hypothesis import given
from hypothesis import strategies as st
from tasks import solution

from tachava import Illegal, InputError
from tachava.jobs.planning.hanoi import Hanoi
from tachava.state.errors import RedFlag


@pytest.mark.parametrize("disks", [1, 2, 5, 8])
def test_the_shortest_solution_reaches_the_goal_on_the_last_move_of_the_budget(disks):
    game = Hanoi(disks)
    belief, moves = game.start(), list(solution(disks))
    for move in moves:
        assert not game.holds(game.goal, belief)
        belief = game.predict(belief, move)
    assert game.holds(game.goal, belief)
    assert len(moves) == game.step_budget
    assert game.result(belief) == {"A": [], "B": [], "C": list(range(disks, 0, -1))}


def test_a_legal_move_passes_even_if_it_is_the_wrong_one():
    game = Hanoi(3)
    assert game.verify("AAA", "1 A B", game.predict("AAA", "1 A B")) == ()


@pytest.mark.parametrize(
    ("move", "why"),
    [
        ("3 A B", "not the top disk of A"),
        ("2 A C", "onto the smaller disk 1"),
        ("1 C C", "another peg"),
        ("4 A B", "no disk 4"),
        ("0 B A", "no disk 0"),
    ],
)
def test_an_illegal_move_is_told_which_rule_it_breaks(move, why):
    with pytest.raises(Illegal, match=why):
        Hanoi(3).predict("CAA", move)


@pytest.mark.parametrize("text", ["1 A C", " 1 a c\n", "1, A, C", "Move disk 1 from A to C."])
def test_a_move_has_one_spelling(text):
    assert Hanoi(3).parse(text) == "1 A C"


@pytest.mark.parametrize("text", ["", "A C", "1 A D", "1 A C, 2 A B"])
def test_what_is_not_a_move_is_a_red_flag(text):
    with pytest.raises(RedFlag):
        Hanoi(3).parse(text)


@given(st.text("ABC", min_size=1, max_size=40))
def test_a_position_as_shown_is_a_check_that_holds_of_it(position):
    game = Hanoi(len(position))
    assert game.holds(game.parse_check(game.brief(position).lower().replace(",", ", ")), position)


def test_a_waypoint_must_place_every_disk_once():
    with pytest.raises(Illegal, match="once each"):
        Hanoi(3).parse_check("A=[3,1] B=[1] C=[]")


@pytest.mark.parametrize("disks", [0, -1, 41, 2.5, "3", True])
def test_a_number_of_disks_out_of_range_is_refused(disks):
    with pytest.raises(InputError, match="from 1 to 40"):
        Hanoi(disks)
