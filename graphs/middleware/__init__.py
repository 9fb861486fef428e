"""`DeliberationMiddleware`, which guards the tool calls of a LangChain agent.

`hooks` has the middleware itself, and `turns` reads each turn of the agent's model. `guard` decides
whether a call may run. For that it has `samples` of the turn drawn, and debates the call in the
graph of `review`, whose input `conversation` writes. `approvals` asks the user, and `delegation`
follows a guarded tool into subagents.
"""
