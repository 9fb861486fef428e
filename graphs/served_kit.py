"""A kit that trusts no caller: it picks by name from an offer, and keeps within the caps."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model

from ..models.roster import Roster
from ..state.errors import InputError
from ..state.settings import Settings
from .kit import Job, Kit
from .offer import DEFAULT, Offer
from .question import question_job

T = TypeVar("T")

# These bear on the server's other runs or its disk, or are part of what the operator offers.
_OPERATORS = ("rpm", "concurrency", "timeout", "retries", "prompts", "keep_samples")


@dataclass(frozen=True)
class ServedKit(Kit):
    offer: Offer = field(default_factory=Offer)
    jobs: dict[str, Job] = field(default_factory=dict)

    def picks(self, context: object) -> dict[str, str]:
        given = context.model_dump() if isinstance(context, self.context_schema) else {}
        offered = {"job": self.jobs, "model": self.offer.models}
        return {key: given.get(key) or next(iter(names)) for key, names in offered.items()}

    def job_for(self, picks: dict[str, str]) -> Job:
        return _picked(self.jobs, picks, "job")

    def roster_for(self, picks: dict[str, str]) -> Roster:
        return _picked(self.offer.models, picks, "model")

    def allowed(self, picks: dict[str, str], settings: Settings) -> Settings:
        """The context has been checked, but a caller can also edit the frozen settings in state."""
        own = self.job_for(picks).settings.model_dump(include={*_OPERATORS})
        return _capped(settings.model_copy(update=own), self.offer)


def served_kit(offer: Offer, *, solves: bool) -> ServedKit:
    jobs = offer.jobs if solves else {DEFAULT: question_job(offer.settings)}
    return ServedKit(
        next(iter(offer.models.values())),
        next(iter(jobs.values())),
        journals=solves,
        returns_rows=True,
        context_schema=_context_schema(offer, solves),
        offer=offer,
        jobs=jobs,
    )


def _picked(offered: dict[str, T], picks: dict[str, str], key: str) -> T:
    if (name := str(picks.get(key))) not in offered:
        raise InputError(f"This server has no {key} {name[:64]!r}. It has {', '.join(offered)}.")
    return offered[name]


def _capped(settings: Settings, offer: Offer) -> Settings:
    """None means no limit, apart from a margin, which is then derived from the error rate."""
    lowered = {
        name: cap
        for name, cap in offer.caps.items()
        if cap is not None
        and (name != "margin" if (value := getattr(settings, name)) is None else value > cap)
    }
    return settings.model_copy(update=lowered)


def _context_schema(offer: Offer, solves: bool) -> type[BaseModel]:
    fields: dict[str, Any] = {"model": _choice(offer.models, "One of the server's models.")}
    if solves:
        fields["job"] = _choice(offer.jobs, "One of the server's jobs, with its tools or domain.")
    defaults = _capped(offer.settings, offer)
    for name, known in Settings.model_fields.items():
        if name not in _OPERATORS:
            told = Field(description=known.description, le=offer.caps.get(name))
            kind = Annotated[(known.annotation, *known.metadata, told)]
            fields[name] = (kind, getattr(defaults, name))
    # A server mixes keys of its own into the context, so unknown ones are passed over.
    config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)
    return create_model("Context", __config__=config, __doc__=Settings.__doc__, **fields)


def _choice(offered: dict[str, Any], description: str) -> tuple[Any, Any]:
    names: Any = tuple(offered)
    return Literal[names], Field(default=names[0], description=description)
