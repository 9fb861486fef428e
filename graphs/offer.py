"""The operator's configuration of a server: the models and jobs on offer, and the caps."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

from ..domains.document import Node, parse_yaml, to_value
from ..domains.fields import fields_of, mapping_of, text_of
from ..domains.instructions import Instructions
from ..domains.jobs import domain_of, read_files
from ..domains.taskfile import settings_of
from ..domains.textfile import LineError, read_text
from ..models.roster import Roster
from ..nodes import intake
from ..state.errors import InputError
from ..state.settings import Settings
from .kit import Job

FILE_VARIABLE = "TACHAVA_SERVER"
DEFAULT = "default"
# The most that a caller may ask for, unless the file says otherwise. None is no cap.
CAPS: dict[str, float | None] = {
    "workers": 8,
    "advocates": 8,
    "rounds": 5,
    "margin": 16,
    "max_reply_tokens": 4000,
    "max_calls": 10_000,
    "max_cost": None,
}


def _plain(settings: Settings) -> dict[str, Job]:
    domain = Instructions()
    return {DEFAULT: Job(lambda _: domain, settings)}


def _default_model() -> dict[str, Roster]:
    return {DEFAULT: Roster(os.environ.get("TACHAVA_MODEL", "").strip() or None)}


@dataclass(frozen=True)
class Offer:
    """The first model and the first job are the defaults."""

    models: dict[str, Roster] = field(default_factory=_default_model)
    jobs: dict[str, Job] = field(default_factory=lambda: _plain(Settings()))
    settings: Settings = field(default_factory=Settings)
    caps: dict[str, float | None] = field(default_factory=lambda: CAPS)


def read_offer(path: str | None) -> Offer:
    """Raises InputError, as `FILE:LINE: cause; what to do`. No model is built, no tool started."""
    if not path:
        return Offer()
    try:
        root = parse_yaml(read_text(path))
        return _offer(root, os.path.dirname(os.path.abspath(path))) if root else Offer()
    except LineError as error:
        raise InputError(f"{path}:{error.line}: {error}") from None


def _offer(root: Node, folder: str) -> Offer:
    keys = fields_of(root, ("models", "jobs", "settings", "caps"), "a server's configuration")
    offer = Offer(settings=settings_of(keys["settings"])) if "settings" in keys else Offer()
    if "caps" in keys:
        fields_of(keys["caps"], CAPS, "caps")
        offer = replace(offer, caps=CAPS | settings_of(keys["caps"]).model_dump(exclude_unset=True))
    _require_within_caps(offer.settings, offer, keys.get("settings", root))
    models = {name: _roster(node) for name, node in _named(keys, "models").items()}
    jobs = {name: _job(node, folder, offer) for name, node in _named(keys, "jobs").items()}
    return replace(offer, models=models or offer.models, jobs=jobs or _plain(offer.settings))


def _named(keys: dict[str, Node], key: str) -> dict[str, Node]:
    return {n: node for n, (_, node) in mapping_of(keys[key], key).items()} if key in keys else {}


def _roster(node: Node) -> Roster:
    roster = Roster(to_value(node))
    try:
        roster.check()
    except InputError as error:
        raise LineError(node.line, str(error)) from None
    return roster


def _job(node: Node, folder: str, offer: Offer) -> Job:
    path = os.path.join(folder, text_of(node, "task file's name"))
    try:
        file = read_files([path], needs_task=False)
        domain = domain_of(file, os.path.dirname(path))
        steps = intake.steps_of({"steps": file.steps}, domain)
    except InputError as error:
        raise LineError(node.line, str(error)) from None
    own: dict[str, Any] = file.settings.model_dump(exclude_unset=True)
    settings = offer.settings.model_copy(update=own)
    _require_within_caps(settings, offer, node)
    return Job(lambda _: domain, settings, file.task or domain.task, steps)


def _require_within_caps(settings: Settings, offer: Offer, node: Node) -> None:
    for name, value in settings.model_dump(exclude_unset=True).items():
        if (cap := offer.caps.get(name)) is not None and value is not None and value > cap:
            raise LineError(node.line, f"{name} is {value}, above its cap of {cap}; raise the cap")
