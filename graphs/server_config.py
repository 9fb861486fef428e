"""The operator's configuration of a server: the models and jobs on offer, and the caps."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model

from ..engine.domain.imports import imported
from ..engine.runtime.inputs import steps_of
from ..engine.runtime.setup import GraphSetup, Job
from ..files.textfile import LineError, read_text
from ..files.yaml_tree import Node, fields_of, mapping_of, parse_yaml, text_of, to_value
from ..jobs.steps.domain import Instructions
from ..jobs.taskfile.build import domain_of, read_files
from ..jobs.taskfile.questions import question_job
from ..jobs.taskfile.reader import settings_of
from ..models.role_models import RoleModels
from ..state import values
from ..state.errors import InputError
from ..state.prompts import checked_personas, checked_system_prompt
from ..state.settings import Settings

T = TypeVar("T")
# These bear on the server's other runs or its disk, or are part of what the operator offers.
_OPERATORS = ("rpm", "concurrency", "timeout", "retries", "prompts", "keep_samples", "profile")

# The keys of a kind of question. In those of the second list, a text names a Python object.
_QUESTION_KEYS = ("system_prompt", "personas")
_IMPORTED_KEYS = ("response_format", "tools", "verifiers", "world_model")

FILE_VARIABLE = "TACHAVA_SERVER"
DEFAULT = "default"
# The most that a caller may ask for, unless the file says otherwise. None is no cap.
CAPS: dict[str, float | None] = {
    "workers": 8,
    "advocates": 8,
    "rounds": 5,
    "margin": 16,
    "max_reply_tokens": None,
    "max_calls": 10_000,
    "max_cost": None,
}


def _plain(settings: Settings) -> dict[str, Job]:
    domain = Instructions()
    return {DEFAULT: Job(lambda _: domain, settings)}


def _default_model() -> dict[str, RoleModels]:
    return {DEFAULT: RoleModels(os.environ.get("TACHAVA_MODEL", "").strip() or None)}


@dataclass(frozen=True)
class ServerConfig:
    """The first model and the first job are the defaults."""

    models: dict[str, RoleModels] = field(default_factory=_default_model)
    jobs: dict[str, Job] = field(default_factory=lambda: _plain(Settings()))
    questions: dict[str, Job] = field(default_factory=dict)  # the jobs of the deliberation graph
    settings: Settings = field(default_factory=Settings)
    caps: dict[str, float | None] = field(default_factory=lambda: CAPS)


def read_config(path: str | None) -> ServerConfig:
    """Raises InputError, as `FILE:LINE: cause; what to do`. No model is built, no tool started."""
    if not path:
        return ServerConfig()
    try:
        root = parse_yaml(read_text(path))
        return _config(root, os.path.dirname(os.path.abspath(path))) if root else ServerConfig()
    except LineError as error:
        raise InputError(f"{path}:{error.line}: {error}") from None


def _config(root: Node, folder: str) -> ServerConfig:
    keys = fields_of(
        root, ("models", "jobs", "questions", "settings", "caps"), "a server's configuration"
    )
    config = (
        ServerConfig(settings=settings_of(keys["settings"]))
        if "settings" in keys
        else ServerConfig()
    )
    if "caps" in keys:
        fields_of(keys["caps"], CAPS, "caps")
        config = replace(
            config, caps=CAPS | settings_of(keys["caps"]).model_dump(exclude_unset=True)
        )
    _require_within_caps(config.settings, config, keys.get("settings", root))
    models = {name: _role_models(node) for name, node in _named(keys, "models").items()}
    jobs = {name: _job(node, folder, config) for name, node in _named(keys, "jobs").items()}
    questions = {
        name: _question(node, folder, config) for name, node in _named(keys, "questions").items()
    }
    return replace(
        config,
        models=models or config.models,
        jobs=jobs or _plain(config.settings),
        questions=questions,
    )


def _named(keys: dict[str, Node], key: str) -> dict[str, Node]:
    return {n: node for n, (_, node) in mapping_of(keys[key], key).items()} if key in keys else {}


def _role_models(node: Node) -> RoleModels:
    role_models = RoleModels(to_value(node))
    try:
        role_models.check()
    except InputError as error:
        raise LineError(node.line, str(error)) from None
    return role_models


def _job(node: Node, folder: str, config: ServerConfig) -> Job:
    path = os.path.join(folder, text_of(node, "task file's name"))
    try:
        file = read_files([path], needs_task=False)
        domain = domain_of(file, os.path.dirname(path))
        domain._require_ready()
        steps = steps_of({"steps": file.steps}, domain)
    except InputError as error:
        raise LineError(node.line, str(error)) from None
    own: dict[str, Any] = file.settings.model_dump(exclude_unset=True)
    settings = config.settings.model_copy(update=own)
    _require_within_caps(settings, config, node)
    return Job(lambda _: domain, settings, file.task or domain.task, steps, file.notes)


def _question(node: Node, folder: str, config: ServerConfig) -> Job:
    keys = fields_of(node, (*_QUESTION_KEYS, *_IMPORTED_KEYS), "a kind of question")

    def loaded(given: Any) -> Any:
        if isinstance(given, list):
            found = map(loaded, given)
            return [
                item for own in found for item in (own if isinstance(own, list | tuple) else [own])
            ]
        return imported(given, folder) if isinstance(given, str) else given

    given = {key: json.loads(values.to_json(to_value(own))) for key, own in keys.items()}
    try:
        given |= {key: loaded(given[key]) for key in _IMPORTED_KEYS if key in given}
        job = question_job(config.settings, **given)
    except InputError as error:
        raise LineError(node.line, str(error)) from None
    _require_within_caps(Settings(**_agents_for(job.personas)), config, node)
    return job


def _agents_for(personas: Mapping[str, list[str]]) -> dict[str, Any]:
    return {f"{role}s": len(texts) for role, texts in personas.items()}


def _require_within_caps(settings: Settings, config: ServerConfig, node: Node) -> None:
    for name, value in settings.model_dump(exclude_unset=True).items():
        if (cap := config.caps.get(name)) is not None and value is not None and value > cap:
            raise LineError(node.line, f"{name} is {value}, above its cap of {cap}; raise the cap")


@dataclass(frozen=True)
class ServerSetup(GraphSetup):
    """The setup of a served graph, whose callers pick a job and a model by name, within caps."""

    config: ServerConfig = field(default_factory=ServerConfig)
    jobs: dict[str, Job] = field(default_factory=dict)

    def picks(self, context: object) -> dict[str, str]:
        given = context.model_dump() if isinstance(context, self.context_schema) else {}
        offered = {"job": self.jobs, "model": self.config.models}
        return {key: given.get(key) or next(iter(names)) for key, names in offered.items()}

    def job_for(self, picks: dict[str, str]) -> Job:
        return _picked(self.jobs, picks, "job")

    def job_in(self, context: object) -> Job:
        """A caller's system prompt follows the operator's, and its personas replace them."""
        job = super().job_in(context)
        given = context.model_dump() if isinstance(context, self.context_schema) else {}
        prompts = (job.system_prompt, checked_system_prompt(given.get("system_prompt")))
        personas = {**job.personas, **checked_personas(given.get("personas"))}
        for name, count in _agents_for(personas).items():
            if count > (cap := self.config.caps.get(name) or count):
                raise InputError(
                    f"There are {count} personas, and this server allows {cap} {name}."
                )
        return replace(job, system_prompt="\n\n".join(filter(None, prompts)), personas=personas)

    def role_models_for(self, picks: dict[str, str]) -> RoleModels:
        return _picked(self.config.models, picks, "model")

    def allowed(self, picks: dict[str, str], settings: Settings) -> Settings:
        """The context has been checked, but a caller can also edit the frozen settings in state."""
        own = self.job_for(picks).settings.model_dump(include={*_OPERATORS})
        return _capped(settings.model_copy(update=own), self.config)


def server_setup(
    config: ServerConfig, *, solves: bool, uses: Collection[str] = (*Settings.model_fields,)
) -> ServerSetup:
    """Set up a served graph. Its callers are offered the settings that it `uses`."""
    debates = not solves and "advocates" in uses
    jobs = config.jobs if solves else config.questions if debates else {}
    fields: dict[str, Any] = {"model": _choice(config.models, "One of the server's models.")}
    if jobs:
        fields["job"] = _choice(jobs, "One of the server's jobs, with its tools and checks.")
    fields["system_prompt"] = (str, Field("", description="Instructions for every role."))
    if debates:
        about = "Under worker and advocate, texts that say who each of them is."
        fields["personas"] = (
            dict[Literal["worker", "advocate"], list[str]],
            Field({}, description=about),
        )
    jobs = jobs or {DEFAULT: question_job(config.settings)}
    return ServerSetup(
        next(iter(config.models.values())),
        next(iter(jobs.values())),
        journals=solves,
        is_served=True,
        context_schema=_context_schema(config, fields, uses),
        config=config,
        jobs=jobs,
    )


def _picked(offered: dict[str, T], picks: dict[str, str], key: str) -> T:
    if (name := str(picks.get(key))) not in offered:
        raise InputError(f"This server has no {key} {name[:64]!r}. It has {', '.join(offered)}.")
    return offered[name]


def _capped(settings: Settings, config: ServerConfig) -> Settings:
    """None means no limit, apart from a margin, which is then derived from the error rate."""
    lowered = {
        name: cap
        for name, cap in config.caps.items()
        if cap is not None
        and (name != "margin" if (value := getattr(settings, name)) is None else value > cap)
    }
    return settings.model_copy(update=lowered)


def _context_schema(
    config: ServerConfig, fields: dict[str, Any], uses: Collection[str]
) -> type[BaseModel]:
    """These `fields`, and the settings that a caller may give."""
    defaults = _capped(config.settings, config)
    for name, known in Settings.model_fields.items():
        if name in uses and name not in _OPERATORS:
            told = Field(description=known.description, le=config.caps.get(name))
            kind = Annotated[(known.annotation, *known.metadata, told)]
            fields[name] = (kind, getattr(defaults, name))
    # A server mixes keys of its own into the context, so unknown ones are passed over.
    lenient = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)
    return create_model("Context", __config__=lenient, __doc__=Settings.__doc__, **fields)


def _choice(offered: dict[str, Any], description: str) -> tuple[Any, Any]:
    names: Any = tuple(offered)
    return Literal[names], Field(default=names[0], description=description)
