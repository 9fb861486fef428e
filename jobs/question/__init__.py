"""One question, for the vote and deliberation graphs and for a solver's task.

`domain`, `workflow` and `prompts` define the job, and `evaluator` reads and compares its answers.
`formats` holds them to a `response_format`, and `checks` runs the user's verifiers and world model.
`cross_check` is the decider that compares an answer in words with a program's. `report` writes the
graphs' outputs and their reply.
"""
