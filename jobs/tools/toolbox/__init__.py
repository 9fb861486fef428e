"""The tools themselves, which the solver and `DeliberationMiddleware` share.

`toolbox` holds a run's tools and calls them. `functions` and `servers` make a `Tool` from Python or
from an MCP server. `tool` checks arguments against a schema, and `signatures` writes the schema out
for a prompt. `policy` is what the user says of a tool, `call` is one call, and `results` reads what
came back. `injection` supplies the arguments that no model sees, such as a `ToolRuntime`.
"""
