"""What lies between LangGraph and the nodes.

`compile` builds the graphs, from a `setup`. Each call of a graph checks its `inputs` and opens a
`session`, which hands the nodes a `run`. A node changes a `working_state`, and asks the models
through the `sampler`. Under a parent graph (`parent_task`), `reentry` keeps a retry from repeating
an effect, and `replies` keeps an approval from being used twice. `listing` shows a program's run
to the command line.
"""
