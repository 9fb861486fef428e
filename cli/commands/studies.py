"""The commands that estimate a job, or make the next one better."""

from typing import Annotated

import typer
from typer import Argument, Option

from ...state.errors import InputError
from ..options import (
    High,
    Json,
    MaxDisagreement,
    Models,
    Rpm,
    Seed,
)
from ..process import command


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
        from .. import flags
        from ..improve import improve

        given = flags.given(max_calls=max_calls, rpm=rpm, seed=seed)
        raise typer.Exit(improve(file, output, flags.models(model or [], high), given, json))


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
        from ..finetune import finetune

        finetune(files, output, base, epochs, seed or 0)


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
    max_disagreement: MaxDisagreement = None,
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
        from .. import estimates

        if file is not None:
            from .. import flags, pilot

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
                flags.given(target=target, rpm=rpm, max_disagreement=max_disagreement),
            )
            raise typer.Exit(pilot.run(file, sample, models, given, json))
        piloting = {"sample": sample, "rpm": rpm, "max_disagreement": max_disagreement}
        estimates.refuse("a pilot, with -f FILE", **piloting)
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
