"""`tachava improve`: the `search` for a `wording` of a task that gets more of its rows right."""
