"""The kinds of job, one folder each. A folder has a `domain`, a `workflow` and its `prompts`.

`steps/` follows a list of steps or a task in words, `question/` answers one question, and
`writing/` writes a text. `rows/` does a task for each row of a table, `tools/` calls tools, `code/`
changes a repository, and `planning/` reaches a goal. `taskfile/` builds any of them from a file,
and `choose.py` finds the workflow of a run.
"""
