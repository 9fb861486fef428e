"""The flags that several commands share."""

from typing import Annotated

from typer import Argument, Option

RunId = Annotated[str, Argument(metavar="ID", help="The run, as `tachava runs` lists it.")]
Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="[ROLE=]MODEL",
        help="PROVIDER:MODEL. Repeat it for a panel, or for a role such as expert.",
    ),
]
High = Annotated[bool, Option("--high", help="Use the stronger of the two default models.")]
Strategy = Annotated[
    str | None, Option(metavar="NAME", help="tac (the whole loop), debate, vote or single.")
]
Workers = Annotated[int | None, Option(metavar="K", help="Workers who open a debate.")]
Advocates = Annotated[int | None, Option(metavar="K", help="Advocates in a debate or a review.")]
Margin = Annotated[int | None, Option(metavar="K", help="The lead that wins a vote.")]
MaxDisagreement = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Above 0, such as 0.02, lets learned shortcuts answer where no check confirms them.",
    ),
]
MaxCalls = Annotated[int | None, Option(metavar="N", help="The budget of model calls, in all.")]
MaxCost = Annotated[float | None, Option(metavar="USD", help="The budget of US dollars, in all.")]
Rpm = Annotated[int | None, Option(metavar="N", help="Requests a minute for each model.")]
MaxReplyTokens = Annotated[
    int | None, Option(metavar="N", help="The longest reply, if not the model's own limit.")
]
MaxInputTokens = Annotated[
    int | None, Option(metavar="N", help="The context window, if not that of the model's profile.")
]
ThinkingLevel = Annotated[
    str | None,
    Option(metavar="LEVEL", help="How much Gemini thinks: minimal, low, medium or high."),
]
Seed = Annotated[int | None, Option(metavar="N", help="Seeds the samples.")]
Db = Annotated[
    str | None,
    Option(
        metavar="PATH|URL",
        help="A SQLite file or a postgresql:// URL, if not the file in your data folder.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Name = Annotated[str | None, Option("--run-id", metavar="ID", help="A name for the run.")]
After = Annotated[str | None, Option(metavar="ID", help="Build on this run, as a next message.")]
