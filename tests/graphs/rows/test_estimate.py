"""An estimate costs a few rows, and in a notebook it costs them once."""

from pathlib import Path

import pytest

from tachava import InputError, create_solver, estimate


def test_a_script_gets_a_forecast_and_nothing_is_kept(desk):
    rows, solver = desk.build(desk.tickets(30), {"rows_per_call": 1}, save_as="checked.csv")
    found = estimate(solver, "Route it", sample=5)
    assert (found.sampled, found.steps, [*Path().iterdir()]) == (5, 30, [])
    assert len(desk.model.calls) < 30 < found.calls
    with pytest.raises(InputError, match="no such run"):
        rows.frame()


@pytest.mark.parametrize("keys", [{}, {"run_id": "jan"}])
def test_the_pilots_rows_are_paid_for_once(desk, kernel, keys):
    def forecast():
        return estimate(desk.build(desk.tickets(12), **keys)[1], "Route it", sample=4)

    first, paid = forecast(), len(desk.model.calls)
    assert (forecast(), len(desk.model.calls)) == (first, paid)
    rows, output, _ = desk.cell(desk.tickets(12), **keys)
    assert output["decided_by"] == {"memory": 4, "vote": 8}
    assert [*rows.frame()["team"]] == ["tech", "billing"] * 6
    assert forecast().remembered == 12
    assert desk.cell(desk.tickets(12), "Sort it")[1]["decided_by"] == {"vote": 12}


def test_bad_arguments_are_refused(desk):
    with pytest.raises(InputError, match="made for Rows"):
        estimate(create_solver(desk.model), "Add 1")
    with pytest.raises(InputError, match="at least 1 row"):
        estimate(desk.build()[1], "Route it", sample=0)
    with pytest.raises(InputError, match="task"):
        estimate(desk.build()[1], {"task": "Route it"})
