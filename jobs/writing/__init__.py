"""Writing jobs: a text that is written in parts, and held to the user's checks.

`domain`, `workflow` and `prompts` define the job. `drafts` decides each part, and `checks` runs the
user's checks.
"""
