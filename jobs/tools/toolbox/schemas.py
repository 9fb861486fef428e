"""The check of arguments against a JSON Schema. What cannot be judged here is left to the tool."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jsonschema.exceptions import UnknownType, ValidationError, best_match
from jsonschema.validators import Draft202012Validator, extend, validator_for
from pydantic_core import SchemaError, SchemaValidator, core_schema
from referencing import Registry
from referencing.exceptions import Unresolvable

_UNJUDGED = (re.error, SchemaError, Unresolvable, UnknownType)
# Python compiles this, to another meaning.
_POSIX_CLASS = re.compile(r"\[:\^?[a-z]+:\]")


def validator_of(schema: Mapping[str, Any]) -> Any:
    kind = extend(
        validator_for(schema, Draft202012Validator),
        {"pattern": _pattern, "properties": _properties},
    )
    # These go first, since a keyword that cannot be judged ends the check.
    ordered = {"required": [], "properties": {}, **schema}
    ordered.pop("$schema", None)  # a `$ref` to the root would bring the plain validator back
    # With a registry of its own, a `$ref` in a server's schema is never fetched.
    return kind(ordered, registry=Registry())


def fault_in(arguments: Mapping[str, Any], validator: Any) -> ValidationError | None:
    faults: list[ValidationError] = []
    with suppress(*_UNJUDGED):
        faults.extend(validator.iter_errors(arguments))
    return best_match(faults)


def _properties(validator: Any, properties: Any, given: Any, _: Any) -> Iterator[ValidationError]:
    if not validator.is_type(given, "object"):
        return
    for name in filter(given.__contains__, properties):
        with suppress(*_UNJUDGED):
            yield from validator.descend(given[name], properties[name], path=name, schema_path=name)


def _pattern(validator: Any, pattern: str, given: Any, _: Any) -> Iterator[ValidationError]:
    if isinstance(given, str) and not _matcher(pattern)(given):
        yield ValidationError(f"{given!r} does not match {pattern!r}")


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> Callable[[str], object]:
    r"""Python's engine has look-arounds, and pydantic's has classes such as \p{L}."""
    if not _POSIX_CLASS.search(pattern):
        with suppress(re.error):
            return re.compile(pattern).search
    return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
