task: >
  Write the functions of nim.py. Two players take 1 to 3 sticks in turn, and whoever takes the
  last one wins.
code:
  test: python3 -m unittest
