"""The ways to decide a step without a debate, and the cascade that tries them, cheapest first.

`cascade.py` has the cascade and its first deciders, and `panel.py` those that ask several models.
`vote.py` counts samples, `outputs.py` does so for each output of an answer, and `ballot.py` stores
what was asked and answered.
"""
