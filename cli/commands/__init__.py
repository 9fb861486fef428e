"""The work of each command. The commands and their flags are declared in `cli/app.py`."""
