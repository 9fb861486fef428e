"""Readers that turn a stored run into data for the commands, with no graph and no model.

All begin from `stored.StoredRun`. `summary.py` gives a run's result, `details.py` its rules, goals
and doubts, `decision.py` one step as a conversation, and `training_data.py` examples to train on.
`passages.py` shows where a row's values stand in its text. `page.py` renders the HTML report, with
`timeline.py`, `charts.py`, `accuracy.py` and `traced_rows.py`.
"""
