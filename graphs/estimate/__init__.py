"""Tell what a job will take before it runs.

`pilot.py` runs the solver on a sample of the job, and `forecast.py` scales that up to the whole.
"""
