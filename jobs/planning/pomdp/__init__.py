"""POMDP files: `domain` has `Pomdp`, and `reader` parses a file into the `tables`."""
