"""The roles of a debate: what each is asked, and what follows from its reply.

`worker.py`, `advocate.py` and `consolidator.py` call models, and `world_model.py` and `verifier.py`
do not. `instructions.py` has what the roles are told, and `dossier.py` what critics are shown.
`lookups.py` lets a role use tools, and `isolation.py` keeps agents' words apart. `ruling.py` says
when an objection is upheld and a vote overruled. `debate.py` has the turns of a debate, and
`debate_turns.py` says who takes the next one.
"""
