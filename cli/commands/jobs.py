"""The commands that begin a job."""

from dataclasses import replace
from typing import Annotated

import typer
from typer import Argument, Option

from ..options import (
    Advocates,
    After,
    Db,
    High,
    Json,
    Margin,
    MaxCalls,
    MaxCost,
    MaxDisagreement,
    MaxInputTokens,
    MaxReplyTokens,
    Models,
    Name,
    Rpm,
    Seed,
    Strategy,
    ThinkingLevel,
    Workers,
)
from ..process import command


def run(
    context: typer.Context,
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
    max_disagreement: MaxDisagreement = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    rpm: Rpm = None,
    max_reply_tokens: MaxReplyTokens = None,
    max_input_tokens: MaxInputTokens = None,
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
        from .. import flags, jobs, solve

        given = flags.settings_among(context.params) | ({"reuse": False} if fresh else {})
        window = {"profile": given.pop("profile", {})}
        job = jobs.following(jobs.read_job(text, files or [], given, limit), after, db)
        job = replace(job, settings=flags.laid_over(job.settings, window))
        raise typer.Exit(solve.start(job, flags.models(model or [], high), run_id, db, json))


def write(
    context: typer.Context,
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
    max_reply_tokens: MaxReplyTokens = None,
    max_input_tokens: MaxInputTokens = None,
    seed: Seed = None,
    after: After = None,
    run_id: Name = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Write a text that passes your checks."""
    with command():
        from .. import flags, jobs, solve

        given = flags.settings_among(context.params)
        job = jobs.following(jobs.writing(text, check or [], given), after, db)
        raise typer.Exit(solve.start(job, flags.models(model or [], high), run_id, db, json))


def code(
    context: typer.Context,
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
    max_disagreement: MaxDisagreement = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    rpm: Rpm = None,
    max_reply_tokens: MaxReplyTokens = None,
    max_input_tokens: MaxInputTokens = None,
    seed: Seed = None,
    run_id: Name = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Change code on a new branch, so that your tests pass."""
    with command():
        from .. import flags, jobs, solve

        given = flags.settings_among(context.params)
        keys = {"repo": repo, "test": test, "each": each, "protect": protect, "read": read}
        job = jobs.coding(text, {**keys, "timeout": timeout, "sandbox": not no_sandbox}, given)
        raise typer.Exit(solve.start(job, flags.models(model or [], high), run_id, db, json))


def ask(
    context: typer.Context,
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
    max_reply_tokens: MaxReplyTokens = None,
    max_input_tokens: MaxInputTokens = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Answer one question, in words and by a program, or by debate."""
    with command():
        from .. import flags
        from ..question import decide

        given = flags.settings_among(context.params)
        models = flags.models(model or [], high)
        raise typer.Exit(decide(question, choice or [], models, given, json))
