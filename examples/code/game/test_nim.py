import unittest

from nim import best_move, play, show, take


class Nim(unittest.TestCase):
    def test_show(self):
        self.assertEqual(show(4), "||||")

    def test_take(self):
        self.assertEqual(take(9, 2), 7)

    def test_take_refuses_a_bad_count(self):
        for sticks, count in [(9, 0), (9, 4), (2, 3)]:
            self.assertRaises(ValueError, take, sticks, count)

    def test_best_move_leaves_a_multiple_of_four_or_else_takes_one(self):
        self.assertEqual([best_move(n) for n in (5, 6, 7, 8)], [1, 2, 3, 1])

    def test_whole_game(self):
        self.assertEqual(play(8, ask=lambda _: "1", say=len), "I win")
