"""Several processes' models under one job's limits. Each `SharedModels` stands for a process."""

import pytest

from tachava import Settings
from tachava.models.prices import Tokens
from tachava.models.shared_limits import Halt, JobLimits, SharedModels
from tachava.state.errors import PauseRun

VOTE = ("worker", "vote")


class Job:
    def __init__(self, **settings):
        self.now, self.settings, self.asked = 0.0, Settings(**settings), []
        self.limits = JobLimits(self.settings, lambda: self.now)

    def ask(self, method, *arguments):
        self.asked.append(method)
        return getattr(self.limits, method)(*arguments)

    tell = ask

    def meter(self):
        (models := SharedModels("sim:error=0", self)).join()
        return models.meter(None)

    def limiter(self, model="sim:error=0"):
        limiter = SharedModels(model, self).endpoints(self.settings)["worker"][0].limiter
        limiter._clock = lambda: self.now
        return limiter


def test_processes_share_one_rate_for_each_model():
    job = Job(rpm=60)
    limiters, started = [job.limiter() for _ in range(3)], 0
    for tick in range(600):
        job.now = tick / 10
        started += sum(limiter.take(60) == 0 for limiter in limiters)
    assert 58 <= started <= 60
    assert job.limiter("sim:error=0.1").take(60) == 0


def test_threads_that_wait_do_not_each_ask_the_job():
    job = Job(rpm=1)
    limiter = job.limiter()
    assert [limiter.take(1) > 0 for _ in range(100)] == [False, *[True] * 99]
    assert job.asked.count("take") == 2


def test_a_429_in_one_process_holds_the_others():
    job = Job()
    one, other = job.limiter(), job.limiter()
    one.slow_down(None, 5, 0)
    assert other.take(None) > 0 and other.slowed
    job.now = 5.1
    assert other.take(None) == 0


def test_processes_share_one_budget_and_each_counts_its_own_calls():
    job = Job(max_calls=3)
    one, other = job.meter(), job.meter()
    for meter in (one, other, one):
        meter.start(VOTE, job.settings, True)
    for meter in (other, one):
        with pytest.raises(PauseRun, match="budget of 3"):
            meter.start(VOTE, job.settings, True)
    assert (one.calls, other.calls, job.limits.totals().usage["calls"]) == (2, 1, 3)


def test_a_run_plans_on_its_share_of_the_dollars_that_are_left():
    job = Job(max_cost=1)
    meter, _ = job.meter(), job.meter()
    meter.start(VOTE, job.settings, True)
    meter.finish(VOTE, Tokens(10, 1), 1 / 64)
    meter.start(VOTE, job.settings, True)
    assert meter.calls_left(job.settings) == 62 // 2


def test_the_first_halt_stands():
    limits = Job().limits
    limits.halt(Halt("no key", is_error=True))
    limits.halt(Halt("no budget"))
    assert limits.start(VOTE, True).halt == Halt("no key", is_error=True)
    assert limits.totals().usage["calls"] == 0


def test_a_few_failing_runs_do_not_halt_a_sound_job():
    limits = Job().limits
    for failure in (None, None, "bad", "bad", "bad"):
        limits.join()
        limits.leave(0, 0, failure)
    assert (limits.totals().halt, limits.totals().failure) == (None, "bad")
