"""Store runs, and read them back.

A run has checkpoints in a LangGraph saver and a journal in a LangGraph store.

- `journal`, `records`, `texts`: the journal, and the form of the steps in it.
- `ledger`, `labels`: the effects of tools and the user's labels, which no rollback erases.
- `assurance`: how far each stored step can be trusted.
- `catalog`, `deletion`: the list of runs, and how a run is deleted.
- `migrations`: all that reads what earlier versions stored.
- `location`, `connect`, `database`: the command line's database, in `sqlite` or `postgres/`.
- `retention`: which checkpoints that database keeps.
"""
