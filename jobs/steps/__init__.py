"""Lists of steps and tasks in words, the default kind of job.

- `domain` has `Instructions`, in which a step is Python over named variables, and `prompts` has
  what the models are told.
- `workflow` follows a list of steps in any domain, and `repeats` recalls a step that comes again.
- `triage` sorts a task in words, and `plans` has the planner turn it into a list.
- `misreading` doubts an action that misses a number of its step, which `numerals` finds.
- `wordings` and `templates` learn rules for steps that differ only in their numbers.
"""
