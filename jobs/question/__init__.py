"""Questions with a short answer, for the vote and deliberation graphs and for a solver's task.

`domain`, `workflow` and `prompts` define the job. `cross_check` is the decider that compares an
answer in words with a program's.
"""
