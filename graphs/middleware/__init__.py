"""`DeliberationMiddleware`, which guards the tool calls of a LangChain agent.

`hooks` has the middleware itself, and `turns` reads each turn of the agent's model. `guard` decides
whether a call may run. For that it debates the call in the graph of `review`, whose input
`conversation` writes.
"""
