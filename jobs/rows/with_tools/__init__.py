"""Rows whose task calls tools. The `domain` and `workflow` extend those of `jobs/tools`."""
