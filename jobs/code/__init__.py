"""Code jobs: changes to a git repository, which the user's tests decide.

- `domain`, `workflow` and `prompts` define the job.
- `patches` samples candidate patches, `candidates` tests them, and `trials` compares the outcomes.
- `new_tests` and `kept_tests` begin a task that no test fails for, and `special_cases` notices a
  patch that only answers the tests.
- `migration` and `edits` learn an edit that many files need.
- `workspace` is the way to the repository. It uses `git`, `source`, `viewing`, `actions`,
  `encoding` and `patch_limits` for the files, and `survey` and `runner` for the tests.
- `viewing` builds a worker's context: `mentions`, `index` and `definitions` find the code,
  `relevance` ranks it, and `excerpts` and `file_map` fit it into the prompt.
- `withheld`, `secret_files` and `redaction` keep secrets from the models.
"""
