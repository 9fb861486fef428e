import random
from bisect import bisect_left

import pytest

from tachava.models import limiter as module
from tachava.models.limiter import RateLimiter


class Client:
    """Sends as fast as it is allowed to, on a clock of its own whose sleeps overshoot."""

    def __init__(self):
        self.now = 0.0
        self.limiter = RateLimiter(lambda: self.now)
        self._random = random.Random(0)

    def send_for(self, seconds, rpm, is_served=None):
        starts, end = [], self.now + seconds
        while self.now < end:
            if wait := self.limiter.take(rpm):
                self.now += wait + self._random.uniform(1e-6, 0.03)
            else:
                starts.append(self.now)
                self.now += 0.002
                if is_served and is_served(self.now):
                    self.limiter.speed_up(age=0.002)
                elif is_served:
                    self.limiter.slow_down(rpm, delay=0, age=0.001)
        return starts


@pytest.mark.parametrize("rpm", [1, 15, 600, 4000])
def test_no_minute_holds_more_than_rpm_requests_and_few_are_wasted(rpm):
    starts = Client().send_for(300, rpm)
    assert max(bisect_left(starts, at + 60.001) - i for i, at in enumerate(starts)) <= rpm
    assert len(starts) >= 0.95 * 5 * rpm


@pytest.mark.parametrize("rpm", [None, 4000])
def test_a_429_slows_requests_down_until_they_recover(rpm, monkeypatch):
    monkeypatch.setattr(module, "ASSUMED", 10.0)
    client = Client()
    before = len(client.send_for(5, rpm))
    client.limiter.slow_down(rpm, delay=0, age=0)
    assert len(client.send_for(5, rpm)) < 0.6 * before
    client.now += module.RECOVERED_AFTER
    assert len(client.send_for(5, rpm)) > 0.95 * before
    assert not client.limiter.slowed


def test_the_delay_of_a_429_holds_every_request():
    client = Client()
    client.limiter.slow_down(None, delay=7, age=0)
    assert client.send_for(10, None)[0] >= 7


def test_requests_that_fail_together_halve_the_rate_once():
    client = Client()
    before = len(client.send_for(5, 4000))
    for _ in range(16):
        client.limiter.slow_down(4000, delay=0, age=0.5)
    assert len(client.send_for(5, 4000)) > 0.45 * before


@pytest.mark.parametrize("rpm", [None, 120, 600, 4000])
def test_the_rate_is_back_within_ten_seconds_of_each_storm(rpm, monkeypatch):
    monkeypatch.setattr(module, "ASSUMED", 10.0)
    client = Client()
    before = len(client.send_for(10, rpm, lambda now: True))
    for _ in range(3):
        assert len(client.send_for(5, rpm, lambda now: False)) < 0.3 * before
        end = client.now + 10
        while client.now < end:
            client.send_for(0.1, rpm, lambda now: True)
        assert len(client.send_for(10, rpm, lambda now: True)) >= 0.95 * before


@pytest.mark.parametrize(
    ("allowed", "span", "most_refused"),
    [(0.25, 60, 0.35), (2, 60, 0.12), (2, 1, 0.08), (20, 1, 0.01)],
)
def test_a_lasting_limit_is_used_well_and_seldom_hit(allowed, span, most_refused, monkeypatch):
    monkeypatch.setattr(module, "ASSUMED", 10.0)
    client, served, burst = Client(), [], int(allowed * span)

    def is_served(now):
        if len(served) >= burst and now - served[-burst] < span:
            return False
        served.append(now)
        return True

    sent = len(client.send_for(600, 4000, is_served))
    assert len(served) > 0.65 * allowed * 600
    assert sent - len(served) < most_refused * sent
