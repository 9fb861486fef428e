"""What the solver does for `Rows` around the graph itself, mostly for a notebook.

solver.py       the graph that `create_solver` returns for `Rows`
call.py         one call of it: which run it works on, and what `Rows` holds afterwards
kept.py         the runs that are kept with no checkpointer, in a kernel or under a `run_id`
identity.py     when two calls are the same job
estimate.py     the forecast of a job, from a pilot that the run need not pay for again
progress.py     the progress bar in a kernel
"""
