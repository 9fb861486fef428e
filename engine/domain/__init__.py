"""The interface between the engine and a job's states and actions.

`base.py` has `Domain`, which users subclass. `evaluator.py` reads, simulates and verifies the
actions that are proposed for one decision. `chain.py` keeps a belief's long list in the journal,
`objects.py` stores beliefs that are pydantic models or dataclasses, `adapter.py` lets the engine
call a domain's async methods, and `imports.py` finds a user's own class by its name.
"""
