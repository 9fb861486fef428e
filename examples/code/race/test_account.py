import random
import threading
import time
import unittest

from account import Account


class Deposits(unittest.TestCase):
    def test_the_audit_sees_each_total(self):
        seen = []
        account = Account(seen.append)
        account.deposit(2)
        account.deposit(3)
        self.assertEqual((seen, account.balance), ([2, 5], 5))

    def test_two_at_once(self):
        account = Account(audit=lambda total: time.sleep(0.01))
        threads = [threading.Timer(random.random() / 30, account.deposit, [5]) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(account.balance, 10)
