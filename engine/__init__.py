"""What every kind of job runs on. Nothing here knows which kind it has.

`loop/` takes a job's steps. `deciders/` settle a step as cheaply as they can, `roles/` debate one
that is in doubt, and `rules/` learn code for a decision that recurs. `domain/` is the interface to
a job's states and actions, and `runtime/` the interface to LangGraph and the models.
"""
