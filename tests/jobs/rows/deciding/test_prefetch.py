"""How much work runs at once."""

from tachava.jobs.rows.deciding.prefetch import AdaptiveConcurrency

TIMEOUT, QUICK, SLOW = 100, 1, 60


def test_a_quick_round_triples_the_limit_whether_it_ends_at_once_or_one_by_one():
    waves, rows = (AdaptiveConcurrency(4, 30, TIMEOUT) for _ in range(2))
    waves.adapt(QUICK, ended=4, of=4)
    for _ in range(4):
        rows.adapt(QUICK, ended=1, of=rows.limit)
    assert waves.limit == rows.limit == 12
    waves.adapt(QUICK, ended=12, of=12)
    assert waves.limit == 30


def test_slow_waves_halve_the_limit_down_to_one():
    waves, limits = AdaptiveConcurrency(8, 30, TIMEOUT), []
    for _ in range(4):
        waves.adapt(SLOW, ended=waves.limit, of=waves.limit)
        limits.append(waves.limit)
    assert limits == [4, 2, 1, 1]
