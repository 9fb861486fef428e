"""`map_rows`: a job over rows, spread over a Ray cluster. Each block is one run of the solver.

    driver.py   `map_rows`, which hands the blocks to Ray Data
    job.py      checks the arguments, and settles what must be alike in all blocks
    block.py    runs the solver on one block
    columns.py  the Arrow types of the columns that a job adds
    actor.py    the Ray actor that holds the budget, the rate limit and finished blocks' answers

Only `driver.py` and `actor.py` use Ray.
"""
