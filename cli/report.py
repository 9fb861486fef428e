"""`report`: a run as one HTML page."""

from ..files.export import replacing
from ..files.overwriting import REPORT, writing
from ..state.errors import InputError
from ..storage.connect import open_run
from . import flags, replies, wording
from .destination import destination
from .domain_spec import domain_from
from .reports import summary
from .terminal import say

_WHAT = "The report"
_PHRASES = {
    "counted": wording.count,
    "cost": wording.cost,
    "grounds": wording.grounds,
    "models": wording.models,
    "local_time": wording.local_time,
    "described": replies.described,
}


def report(run_id: str, output: str | None, db: str | None) -> None:
    try:
        from .reports.page import page
    except ImportError:
        raise InputError(
            'A report needs the report extra. In tachava\'s folder, run: pip install ".[report]"'
        ) from None
    location = flags.location(db)
    given = f"{run_id}.html" if output is None else output
    path = destination(given, _WHAT, REPORT, location, run_id)
    with open_run(location, run_id) as (database, entry):
        domain = domain_from(entry.recipe)
        details = summary.details(database, entry, domain)
        text = page(summary.stored(database, entry.id), details, domain, _PHRASES)
    with writing(path, _WHAT, REPORT) as told, replacing(path, "xb") as file:
        file.write(text.encode())
    for line in (*told, f"Wrote the report of run {entry.id} to {path}"):
        say(line)
