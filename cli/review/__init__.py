"""`tachava review`: the user checks some rows of a run, and the run takes in those labels.

`command` talks to the user, and `job` to the stored run. `sheet` writes a review sheet, and
`reading` reads it back.
"""
