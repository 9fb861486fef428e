"""The loop that takes a job's steps, and the interfaces through which a job steers it.

`steps.py` is the loop. It asks a `workflow` for the next step, and an `environment` to carry the
decision out. `review.py` has advocates read finished steps, and `revise.py` acts on what they find.
`role_sampling.py` skips the reviews and debates that are not helping.
"""
