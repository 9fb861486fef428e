"""Decides rows for `workflow.py`: ahead of the run and side by side, if they are independent.

`schedule` sorts the coming rows. It answers those that it can from `kept_rows`, the `cache` and the
learned shortcuts, and runs the rest on the threads of `prefetch`. There `batch` draws their first
samples in shared calls, laid out by `batch_assignment`, and `decider` finishes each row's vote once
the `breaker` admits it. `review` shows the finished rows to the advocates.
"""
