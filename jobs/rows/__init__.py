"""Jobs over rows: one task, done for each row of a table, a folder or a list of records.

A row goes one way through this package:

    domain.py       `Rows`, which checks the user's arguments and names the workflow
    table/          reads the files into the journal, and shows a row to models and to code
    workflow.py     takes the rows in order, as steps of the solver's loop
    deciding/       decides them ahead of that loop:
        schedule.py     finds the rows that need a model
        cache.py        answers a row that was decided before
        batch.py        asks for several rows in one call
        decider.py      holds the vote on one row, and if need be a debate
        details.py      says what each output rests on
        long_documents.py   reads a document in parts, whose answers `merging.py` merges
        review.py       has advocates read the finished rows
    checked.py      writes the rows with their outputs to a file, to records or to a frame

Beside that path:

    outputs.py          the types of outputs; a new type is one entry of `TYPES`
    output_specs.py     reads how the user wrote them, into the schemas of `shapes.py`
    comparison.py       when two values count as one vote; `validation.py` checks one
    from_text.py        looks for a value in its row's text, with `source_text.py`
    prompts.py          the prompts, and the format of the replies
    base_workflow.py    what the workflows share: the start, a row that fails, and the end
    pauses.py           when a run pauses for failed rows, and what it tells the user
    state.py            the keys that rows add to a checkpoint
    labels/             what the user's labels teach and measure
    correcting/         collects labels after a run, for `cli/review/` and `results.py`
    results.py          the methods of `Rows` for use after a run
    address.py          the name and the database under which `Rows` keeps its run
    function.py, student/   learned shortcuts that take rows from the models
    stages/, with_tools.py  rows in several stages, and rows that call tools
    block.py            one block of a job that `graphs/cluster/` spreads over Ray
    improve/            the search for a better wording of the task
"""
