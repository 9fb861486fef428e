"""Reads the results of the tests from what their runner writes or prints."""
