"""Jobs that reach a goal in a `Domain`, with no list of steps. The domain may be the user's own.

The domain's attributes choose one of three workflows:

- `waypoint_workflow` has the planner split the goal into waypoints, and repairs the part that
  failed. This is the default.
- `search_workflow`, if the domain `backtracks`, tries a `whole_plan` and then searches depth first.
- `episode_workflow`, if the domain is not `undoable`, acts and observes, and never goes back.

`evaluators` reads and verifies what the models propose for these workflows.

The built-in domains, one for each workflow, are `hanoi`, `pddl/` and `pomdp/`. The last is built on
`partly_observed`, the base class for a hidden state, whose arithmetic is in `bayes`.
"""
