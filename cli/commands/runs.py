"""The commands on a stored run."""

from typing import Annotated

import typer
from typer import Option

from ..options import (
    Db,
    Json,
    MaxCalls,
    MaxCost,
    MaxInputTokens,
    MaxReplyTokens,
    Models,
    Rpm,
    RunId,
)
from ..process import command


def resume(
    run_id: RunId,
    answer: Annotated[
        str | None, Option(metavar="TEXT", help="The answer to the question that the run asked.")
    ] = None,
    approve: Annotated[bool, Option("--approve", help="Make the call that waits.")] = False,
    reject: Annotated[
        str | None, Option(metavar="WHY", help="Refuse it, or give up a call that failed. Say why.")
    ] = None,
    action: Annotated[str | None, Option(metavar="TEXT", help="Do this in its place.")] = None,
    happened: Annotated[
        str | None, Option(metavar="RESULT", help="The call in doubt took effect, and gave this.")
    ] = None,
    retry: Annotated[bool, Option("--retry", help="It did not: make it again.")] = False,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    rpm: Rpm = None,
    max_reply_tokens: MaxReplyTokens = None,
    max_input_tokens: MaxInputTokens = None,
    model: Models = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Go on with a paused or interrupted run."""
    with command():
        from .. import flags, replies, solve

        reply = replies.given(
            answer=answer,
            approve=approve,
            reject=reject,
            action=action,
            happened=happened,
            retry=retry,
        )
        limits = flags.given(
            max_calls=max_calls,
            max_cost=max_cost,
            rpm=rpm,
            max_reply_tokens=max_reply_tokens,
            max_input_tokens=max_input_tokens,
        )
        raise typer.Exit(solve.resume(run_id, reply, limits, flags.by_role(model or []), db, json))


def rollback(
    run_id: RunId,
    to_step: Annotated[int, Option(metavar="N", help="The most steps to keep.")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Take a run back, to decide its later steps anew."""
    with command():
        from ..rollback import roll_back

        raise typer.Exit(roll_back(run_id, to_step, db, json))


def review(
    run_id: RunId,
    rows: Annotated[int | None, Option("-n", metavar="N", help="The rows to check: 50.")] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write them to a .csv or .xlsx sheet."),
    ] = None,
    file: Annotated[
        str | None, Option("--file", "-f", metavar="FILE", help="Take a filled sheet back.")
    ] = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Check and correct some rows of a job, in a sheet or here."""
    with command():
        from ..review.command import review

        raise typer.Exit(review(run_id, rows, output, file, db, json))


def runs(db: Db = None, json: Json = False) -> None:
    """List the runs, newest first."""
    with command():
        from ..runs import runs

        runs(db, json)


def show(
    run_id: RunId,
    step: Annotated[int | None, Option(metavar="N", help="Replay this step's decision.")] = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Show a run's least certain steps, goals and cost."""
    with command():
        from ..show import show

        show(run_id, step, db, json)


def report(
    run_id: RunId,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="The page, if not ID.html.")
    ] = None,
    db: Db = None,
) -> None:
    """Write a run's charts and debates as one HTML page."""
    with command():
        from ..report import report

        report(run_id, output, db)


def export(
    run_id: RunId,
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="actions, csv, xlsx, patch, verified, plans, sft, preferences, rewards or splits.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write a file. .csv and .xlsx hold the rows."
        ),
    ] = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Print a run's actions, its checked rows, its patch, or data to train on."""
    with command():
        from ..export import export

        export(run_id, format, output, db, json)
