"""A job's input: its rows, and the tables that code may look things up in.

`intake` reads the files once, into the journal's `stored_rows`. `dataset` serves each row from
there, to models as the user wrote it (`cells`) and to code as values, with the part of each table
that the code can match (`lookups`).
"""
