"""The commands and their flags. Each imports its work when called, so that `--help` is quick."""

from typing import Annotated

import typer
from typer import Argument, Option

from ..state.errors import InputError
from .options import (
    Advocates,
    After,
    Db,
    High,
    Json,
    Margin,
    MaxCalls,
    MaxCost,
    Models,
    Name,
    Rpm,
    RunId,
    Seed,
    Strategy,
    ThinkingLevel,
    Workers,
)
from .process import command, run_program

app = typer.Typer(
    name="tachava",
    help="Get long jobs right with cheap language models.",
    epilog="Exit codes: 0 succeeded, 1 failed, 2 bad input, 3 paused, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def run(
    text: Annotated[str | None, Argument(metavar="TEXT", help="The task, in words.")] = None,
    files: Annotated[
        list[str] | None,
        Option(
            "--file",
            "-f",
            metavar="FILE",
            help="Steps (.txt, .md), a task (.yaml, .json), a .pomdp, or two .pddl files.",
        ),
    ] = None,
    model: Models = None,
    high: High = False,
    strategy: Strategy = None,
    workers: Workers = None,
    advocates: Advocates = None,
    margin: Margin = None,
    thinking_level: ThinkingLevel = None,
    actions_per_call: Annotated[
        int | None, Option(metavar="N", help="The most steps that one sample may cover.")
    ] = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    rpm: Rpm = None,
    limit: Annotated[
        int | None, Option(metavar="N", help="Do only the first N rows or steps.")
    ] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Do not use the decisions of earlier runs.")
    ] = False,
    seed: Seed = None,
    after: After = None,
    run_id: Name = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Work through a task, and print its result."""
    with command():
        from . import flags, jobs, solve

        given = flags.given(
            strategy=strategy,
            workers=workers,
            advocates=advocates,
            margin=margin,
            thinking_level=thinking_level,
            actions_per_call=actions_per_call,
            reuse=False if fresh else None,
            max_calls=max_calls,
            max_cost=max_cost,
            rpm=rpm,
            seed=seed,
        )
        job = jobs.following(jobs.read_job(text, files or [], given, limit), after, db)
        raise typer.Exit(solve.start(job, flags.models(model or [], high), run_id, db, json))


@app.command()
def write(
    text: Annotated[str, Argument(metavar="TEXT", help="What to write.")],
    check: Annotated[
        list[str] | None,
        Option(metavar="EXPR", help="A Python condition on `text`. Repeat it for each."),
    ] = None,
    model: Models = None,
    high: High = False,
    strategy: Strategy = None,
    workers: Workers = None,
    advocates: Advocates = None,
    thinking_level: ThinkingLevel = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    rpm: Rpm = None,
    seed: Seed = None,
    after: After = None,
    run_id: Name = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Write a text that passes your checks."""
    with command():
        from . import flags, jobs, solve

        given = flags.given(
            strategy=strategy,
            workers=workers,
            advocates=advocates,
            thinking_level=thinking_level,
            max_calls=max_calls,
            max_cost=max_cost,
            rpm=rpm,
            seed=seed,
        )
        job = jobs.following(jobs.writing(text, check or [], given), after, db)
        raise typer.Exit(solve.start(job, flags.models(model or [], high), run_id, db, json))


@app.command()
def code(
    text: Annotated[str, Argument(metavar="TEXT", help="The change, in words.")],
    test: Annotated[str, Option(metavar="CMD", help="The command that runs the tests.")],
    repo: Annotated[str, Option(metavar="DIR", help="The git repository.")] = ".",
    each: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Migrate these files, one by one.")
    ] = None,
    protect: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="Keep these as they are, like the tests. !GLOB frees some."),
    ] = None,
    read: Annotated[
        list[str] | None, Option(metavar="PATH", help="Let the sandbox read this too.")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="The limit on one run of the tests.")
    ] = None,
    no_sandbox: Annotated[
        bool, Option("--no-sandbox", help="Run the models' code with all your rights.")
    ] = False,
    model: Models = None,
    high: High = False,
    strategy: Strategy = None,
    workers: Workers = None,
    advocates: Advocates = None,
    thinking_level: ThinkingLevel = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    rpm: Rpm = None,
    seed: Seed = None,
    run_id: Name = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Change code on a new branch, so that your tests pass."""
    with command():
        from . import flags, jobs, solve

        given = flags.given(
            strategy=strategy,
            workers=workers,
            advocates=advocates,
            thinking_level=thinking_level,
            max_calls=max_calls,
            max_cost=max_cost,
            rpm=rpm,
            seed=seed,
        )
        keys = {"repo": repo, "test": test, "each": each, "protect": protect, "read": read}
        job = jobs.coding(text, {**keys, "timeout": timeout, "sandbox": not no_sandbox}, given)
        raise typer.Exit(solve.start(job, flags.models(model or [], high), run_id, db, json))


@app.command()
def ask(
    question: Annotated[str, Argument(metavar="QUESTION", help="The question, in words.")],
    choice: Annotated[
        list[str] | None, Option(metavar="TEXT", help="An allowed answer. Repeat it for each.")
    ] = None,
    model: Models = None,
    high: High = False,
    strategy: Strategy = None,
    workers: Workers = None,
    advocates: Advocates = None,
    margin: Margin = None,
    thinking_level: ThinkingLevel = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    rpm: Rpm = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Answer one question, in words and by a program, or by debate."""
    with command():
        from . import flags
        from .question import decide

        given = flags.given(
            strategy=strategy,
            workers=workers,
            advocates=advocates,
            margin=margin,
            thinking_level=thinking_level,
            max_calls=max_calls,
            max_cost=max_cost,
            rpm=rpm,
            seed=seed,
        )
        models = flags.models(model or [], high)
        raise typer.Exit(decide(question, choice or [], models, given, json))


@app.command()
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
    model: Models = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Go on with a paused or interrupted run."""
    with command():
        from . import flags, replies, solve

        reply = replies.given(
            answer=answer,
            approve=approve,
            reject=reject,
            action=action,
            happened=happened,
            retry=retry,
        )
        limits = flags.given(max_calls=max_calls, max_cost=max_cost, rpm=rpm)
        raise typer.Exit(solve.resume(run_id, reply, limits, flags.by_role(model or []), db, json))


@app.command()
def rollback(
    run_id: RunId,
    to_step: Annotated[int, Option(metavar="N", help="The most steps to keep.")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Take a run back, to decide its later steps anew."""
    with command():
        from .rollback import roll_back

        raise typer.Exit(roll_back(run_id, to_step, db, json))


@app.command()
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
        from .review import review

        raise typer.Exit(review(run_id, rows, output, file, db, json))


@app.command()
def runs(db: Db = None, json: Json = False) -> None:
    """List the runs, newest first."""
    with command():
        from .runs import runs

        runs(db, json)


@app.command()
def show(
    run_id: RunId,
    step: Annotated[int | None, Option(metavar="N", help="Replay this step's decision.")] = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Show a run's least certain steps, goals and cost."""
    with command():
        from .show import show

        show(run_id, step, db, json)


@app.command()
def report(
    run_id: RunId,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="The page, if not ID.html.")
    ] = None,
    db: Db = None,
) -> None:
    """Write a run's charts and debates as one HTML page."""
    with command():
        from .report import report

        report(run_id, output, db)


@app.command()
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
        from .export import export

        export(run_id, format, output, db, json)


@app.command()
def improve(
    file: Annotated[str, Option("--file", "-f", metavar="TASK", help="A task over rows.")],
    output: Annotated[str, Option("--output", "-o", metavar="NEW_TASK", help="The file to write.")],
    model: Models = None,
    high: High = False,
    max_calls: Annotated[int | None, Option(metavar="N", help="The budget of calls: 600.")] = None,
    rpm: Rpm = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Search for a wording of a task that gets more of its rows right."""
    with command():
        from . import flags
        from .improve import improve

        given = flags.given(max_calls=max_calls, rpm=rpm, seed=seed)
        raise typer.Exit(improve(file, output, flags.models(model or [], high), given, json))


@app.command()
def finetune(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Exports in the format verified or plans.")
    ],
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The model's folder.")],
    base: Annotated[
        str | None, Option(metavar="NAME", help="The model to start from: SmolLM2-135M.")
    ] = None,
    epochs: Annotated[float, Option(metavar="N", help="Passes over the data.")] = 1,
    seed: Seed = None,
) -> None:
    """Teach a small model the steps or plans that runs have verified."""
    with command():
        from .finetune import finetune

        finetune(files, output, base, epochs, seed or 0)


@app.command()
def estimate(
    accuracy: Annotated[
        float | None, Option(metavar="P", help="The share of samples that are right.")
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="The steps of the job.")] = None,
    file: Annotated[
        str | None, Option("--file", "-f", metavar="FILE", help="Run a pilot of this job instead.")
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="The rows or steps of the pilot: 20.")
    ] = None,
    rpm: Rpm = None,
    target: Annotated[
        float | None, Option(metavar="T", help="The wanted chance that every step is right.")
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Price the calls on this model, or run the pilot on these."),
    ] = None,
    input_tokens: Annotated[int | None, Option(metavar="N", help="Tokens read in a call.")] = None,
    output_tokens: Annotated[
        int | None, Option(metavar="N", help="Tokens written in a call.")
    ] = None,
    silent: Annotated[
        float | None, Option(metavar="S", help="The share of errors that go unnoticed.")
    ] = None,
    trip: Annotated[
        float | None, Option(metavar="R", help="The chance that a later step exposes one.")
    ] = None,
    recall: Annotated[
        float | None, Option(metavar="R", help="The chance that a check catches one.")
    ] = None,
    checks: Annotated[
        str | None, Option(metavar="STEPS", help="The checked steps: 3,7,11 or all or none.")
    ] = None,
    json: Json = False,
) -> None:
    """Work out k, calls and cost, from an accuracy or from a pilot; or where checks belong."""
    with command():
        from . import estimates

        if file is not None:
            from . import flags, pilot

            arithmetic = {
                "accuracy": accuracy,
                "steps": steps,
                "silent": silent,
                "trip": trip,
                "recall": recall,
                "checks": checks,
            }
            estimates.refuse(
                "an estimate with no pilot",
                **arithmetic,
                input_tokens=input_tokens,
                output_tokens=output_tokens,
            )
            models, given = (
                flags.models(model or [], False),
                flags.given(target=target, rpm=rpm),
            )
            raise typer.Exit(pilot.run(file, sample, models, given, json))
        estimates.refuse("a pilot, with -f FILE", sample=sample, rpm=rpm)
        if accuracy is None or steps is None:
            raise InputError("Give --accuracy and --steps, or -f FILE for a pilot.")
        if silent is None and trip is None:
            estimates.refuse("--silent and --trip", recall=recall, checks=checks)
            priced = model[-1] if model else None
            estimates.voting(accuracy, steps, target, priced, input_tokens, output_tokens, json)
        else:
            voting = {"input_tokens": input_tokens, "output_tokens": output_tokens}
            estimates.refuse("an estimate of voting", target=target, model=model, **voting)
            estimates.silent_errors(accuracy, steps, silent, trip, recall, checks, json)


def main() -> None:
    run_program(app)
