"""The user's own answers to rows, and what they teach and measure.

`index` is the way in. It finds similar labelled rows for a prompt (`similarity`), and carries
corrections over to like rows (`propagation`). `quality` draws the rows that the user is asked to
check, and turns their labels into a bound on the error rate.
"""
