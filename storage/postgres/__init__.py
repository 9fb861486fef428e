"""The Postgres backend.

`database` opens it and creates its tables, `session` holds the connection and the run locks, and
`saver` adapts LangGraph's saver and store to that session.
"""
