"""A review in the terminal, one row at a time."""

import sys

from ...files.cells import readings
from ...jobs.rows.outputs import Output
from ...state.errors import Illegal
from ...state.text import storable
from ...storage.labels import Outputs
from ..terminal import one_line, say
from .job import ReviewedJob, Selection
from .sheet import confirms, spelt

SKIP, STOP = "/skip", "/stop"
LONGEST_CELL = 2000


def ask_rows(job: ReviewedJob, selection: Selection) -> None:
    """Each answer is saved as it comes."""
    say(f"Enter confirms an answer, and a value corrects it. {SKIP} passes, and {STOP} ends.")
    headings = [job.dataset.sheet.contents["layout"]["headings"][place] for place in job.places]
    for place, (index, why) in enumerate(selection.why.items(), 1):
        say(f"\nRow {index + 1} ({place} of {len(selection.why)}), {one_line(why)}")
        for heading, cell in zip(headings, job.cells(index), strict=True):
            say(f"  {one_line(heading)}: {one_line(cell, LONGEST_CELL)}")
        for output in job.dataset.wanted:
            if output.name in job.labels.given.get(index, {}) or job.lacks(index, output.name):
                continue
            if (label := _ask(output, job.answer(index))) is None:
                return
            if label:
                job.take({index: label})


def _ask(output: Output, answer: Outputs) -> Outputs | None:
    """Empty to pass, and None to stop."""
    name = output.name
    present = {name: answer[name]} if name in answer else {}
    # Values that are numbers themselves cannot be chosen by number.
    is_numbered = not any(readings(spelt(choice)) for choice in output.choices)
    numbered = {str(n): choice for n, choice in enumerate(output.choices, 1) if is_numbered}
    menu = ", ".join(f"{n} {spelt(choice)}" for n, choice in numbered.items()) or output.wanted
    shown = one_line(spelt(answer[name]), LONGEST_CELL) if present else "(no answer)"
    while True:
        say(f"{name}: {shown}  [{one_line(menu, LONGEST_CELL)}]")
        line = sys.stdin.readline()
        text = storable(line.strip())
        if not line or text.casefold() == STOP:
            return None
        if text.casefold() == SKIP:
            return {}
        if not text or confirms(output, text):
            return present
        try:
            return {name: numbered[text]} if text in numbered else output.labelled(text)
        except Illegal as error:
            say(f"{one_line(str(error), LONGEST_CELL)}. Try again, or type {SKIP} or {STOP}.")
