"""Jobs that call tools. The models only decide on a call, and the engine then makes it once.

A call goes through these modules, in this order:

- `domain`: `Tools`, which predicts what a proposed action would do, and calls nothing for that.
  `interpreter` works out the call that an action's text stands for, and `evaluator` vetoes the
  calls that setbacks have ruled out.
- `environment`: carries out the decided action in the `act` node.
- `approval`: challenges a repeated call or a made-up id (`provenance`), and asks the user.
- `checks`: evaluates the policy's `require` and `ensure`, and the user's checks.
  `transcript` gives their functions the job as chat messages.
- `effects`: makes a call under the ledger, so that it happens once, and undoes it.
- `toolbox/`: the tools themselves, their policies, and the check of arguments against a schema.
- `observation`: adds the result to the belief.
- `setbacks`: records a call that failed or was refused, and has the step decided again.

`steps_workflow` follows a list of steps, `goal_workflow` lets the workers choose each call, and
`workflow` holds what the two share. `belief` and `state` are what a run stores. `prompts` and
`excerpts` write it out for the models, and `builtin_actions` has `read_on` and `wait_until`.
`diagnosis` keeps a belief about a hidden cause. `lookups` lends read-only tools to a debate.
"""
