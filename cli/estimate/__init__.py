"""`tachava estimate`, which tells what a job will cost before it runs.

`command.py` prints what `formulas.py` works out from a given accuracy. `pilot.py` prints the
forecast that `graphs.estimate` makes from a sample of a real job.
"""
