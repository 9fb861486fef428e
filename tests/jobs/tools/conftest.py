import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted
from shop import POLICY, Shop

from tachava import Settings, Tools, create_solver


class Job:
    """A stored run of the shop's tools. A step that is Python is its own right action."""

    def __init__(self, model, domain, settings):
        self.model, self.thread = model, {"configurable": {"thread_id": "job"}}
        self.store = InMemoryStore()
        self.solver = create_solver(
            model, domain=domain, settings=settings, checkpointer=InMemorySaver(), store=self.store
        )

    def start(self, job):
        given = {"task": job} if isinstance(job, str) else {"steps": job}
        self.output = self.solver.invoke(given, self.thread)
        return self

    def resume(self, reply=True):
        self.output = self.solver.invoke(Command(resume=reply), self.thread)
        return self

    @property
    def status(self):
        return self.output["status"]

    @property
    def reason(self):
        return self.output["reason"]

    @property
    def request(self):
        return self.output["__interrupt__"][0].value

    def told(self, text):
        return any(text in call.last for call in self.model.asked("sample", "proposal"))


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def run(shop):
    def run(job, model=None, *, tools=None, policy=None, settings=None, **domain):
        if tools is None:
            tools = shop.tools
            policy = {n: {**POLICY.get(n, {}), **(policy or {}).get(n, {})} for n in shop.names}
        problem = Tools(tools, policy=policy, **domain)
        return Job(model or Scripted(), problem, Settings(seed=1, **settings or {})).start(job)

    return run
