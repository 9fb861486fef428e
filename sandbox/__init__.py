"""Runs code that a model or a task file wrote, away from the user's files and the network.

`python.py` runs a Python action or check in the Monty interpreter, with exact arithmetic, and
`sessions.py` keeps that interpreter's processes. `inspection.py` reads such code without running
it. `process.py` runs a shell command, such as a repository's tests, in the operating system's
sandbox.
"""
