"""Rules: code that workers write for a recurring decision, and that then makes it with no call.

`rules` is the learner. A job describes its recurring decision as a `subject`, and `functions` is
the base for those that are written as a Python function. `advice` tells the user when rules could
save calls.
"""
