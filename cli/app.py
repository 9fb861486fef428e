"""The program."""

import typer

from .commands import jobs, runs, studies
from .process import run_program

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
for command in (
    *(jobs.run, jobs.write, jobs.code, jobs.ask),
    *(runs.resume, runs.rollback, runs.review, runs.runs, runs.show, runs.report, runs.export),
    *(studies.improve, studies.finetune, studies.estimate),
):
    app.command()(command)


def main() -> None:
    run_program(app)
