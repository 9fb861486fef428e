"""A kind of job that the package does not have: it ranks items, by placing one in each step."""
