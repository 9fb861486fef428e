"""`tachava estimate`, which tells what a job will cost before it runs.

`command.py` prints what `formulas.py` works out from a given accuracy. `pilot.py` runs a sample of
a real job, and `forecast.py` scales its measurements up to the whole job.
"""
