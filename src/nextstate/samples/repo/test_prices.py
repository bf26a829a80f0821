import unittest

from prices import total


class TotalTest(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(total([20, 30]), 50)

    def test_discount(self):
        self.assertEqual(total([20, 30], discount=10), 45)
