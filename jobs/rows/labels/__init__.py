"""The user's own answers to rows, and what they teach and measure.

borrowed.py     reads the labels of other files and runs
index.py        the labelled rows: examples for a prompt, found by `similarity`
model.py        the label model, which gives each value a probability from a row's `votes`
overrides.py    where it may override the models, with the `sample_tests`
refit.py        applies all that to a run's rows
quality.py      draws the rows that the user is asked to check, and bounds the error rate
"""
