"""The student: a small classifier that learns from the models, and takes over the easy rows.

`learner` runs it, `model` fits it on the vectors of `features`, and `policy` says when it answers.
"""
