"""PDDL: `domain` has `Pddl`, `reader` parses its files, and `syntax` checks their text first."""
