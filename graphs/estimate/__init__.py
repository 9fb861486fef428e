"""Tell what a job will take before it runs.

`pilot.py` runs the solver on a sample of the job, and `forecast.py` scales that up to the whole,
by the `rates` that it measured and by what the job's `labelled` rows will change.
"""
