"""Rows in stages: several jobs over one file, each of which sees the outputs of those before it.

`domain` checks a stage's arguments, `passes` runs a stage, and `workflow` joins the results by row.
"""
