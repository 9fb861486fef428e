"""The commands and their flags. Each imports its work when called, so that `--help` is quick."""
