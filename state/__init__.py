"""Plain data and pure functions that all layers share. Nothing here calls a model or opens a file.

`schemas.py` has the graphs' input, state and output, made of `goals`, `decision_input`, `debate`
and `reported`. `settings.py` has what a user can set. `tally.py` is the arithmetic of votes, and
`escalation.py` chooses their margins. `profile.py` and `context_window.py` say what fits a prompt.
`tracing.py` reports work to LangChain's callbacks.
`user_functions.py` calls the checks that a user writes in Python, and `state_checks.py` names them.
"""
