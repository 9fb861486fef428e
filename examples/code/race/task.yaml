task: Deposits from several threads are sometimes lost. Fix the race in account.py.
code:
  test: python3 -m unittest
