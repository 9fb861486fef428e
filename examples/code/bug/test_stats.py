import unittest

from stats import mean


class Mean(unittest.TestCase):
    def test_whole(self):
        self.assertEqual(mean([2, 4]), 3)

    def test_half(self):
        self.assertEqual(mean([1, 2]), 1.5)
