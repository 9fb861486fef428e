"""A run as one HTML page, which needs no script and no network."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...engine.domain.base import Domain
from ...state.text import headline
from .accuracy import accuracy
from .charts import TIERS, charts
from .shown_debates import shown_debates
from .stored import StoredRun, score
from .timeline import timeline

DEBATE_BYTES = 1_000_000

# Control characters but tab and newline, those that reorder text, and those that UTF-8 cannot hold.
_UNFIT = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def page(
    run: StoredRun,
    details: Mapping[str, Any],
    domain: Domain[Any],
    phrases: Mapping[str, Callable[..., Any]],
) -> str:
    """`details` is `summary.details`. `phrases` are filters that word things as the commands do."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        phrases, clip=_clip, prose=_prose, score=score, number="{:,}".format, headline=headline
    )
    conversation, line = templates.get_template("page_debate.html"), timeline(run)
    doubted = {step["step"] for step in details["steps"]}
    doubted |= set() if run.has_succeeded else {run.step_count + 1}
    debates = shown_debates(
        run,
        domain,
        doubted,
        line.settling,
        lambda held: Markup(conversation.render(held)),
        DEBATE_BYTES,
    )
    return templates.get_template("page.html").render(
        run=details,
        line=line,
        tiers=TIERS,
        charts=charts(line, details["usage"]),
        accuracy=accuracy(run),
        is_over_rows=bool(run.journal.get("sheet")),
        debates=debates,
    )


def _visible(value: Any) -> Any:
    """Sees every value that a template prints, so that none can be forgotten."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return _UNFIT.sub(lambda match: f"\\u{ord(match[0]):04x}", value.replace("\r\n", "\n"))


def _prose(text: str) -> Markup:
    """Messages put code between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(_visible(text)))))


def _clip(text: str, limit: int) -> str:
    return (
        text if len(text) <= limit + 30 else f"{text[:limit]}… (+{len(text) - limit:,} characters)"
    )
