"""Task files: the YAML, JSON and step lists that describe a job.

`reader.py` reads a file into a `TaskFile`, with `sections.py` for the keys of each kind of job and
`steplist.py` for plain lists. `build.py` makes the domain that it describes. `rewording.py` writes
a file back with the new wording that `tachava improve` found. `questions.py` makes the job of
the vote and deliberation graphs.
"""
