"""The student: a small classifier that learns from the models, and takes over the easy rows.

`learner` runs it, `model` fits it, and `policy` says when it may answer.
"""
