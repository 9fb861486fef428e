"""Signs that an edited file needs more than the edit: names that no model has left in place."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

_NAME = re.compile(r"[^\W\d]\w*")
_USAGE = re.compile(rf"(?<!\w)({_NAME.pattern})(\(|\.(?=\w)|)")
_DEFINED = re.compile(rf"\b(?:class|def|fn|func|function) +({_NAME.pattern})")


class Usage(NamedTuple):
    """A name as it is used: `old.put(` has the owner `old`, and is followed by a bracket."""

    owner: str
    name: str
    follower: str


def usages(text: str) -> set[Usage]:
    found, owner, end = set[Usage](), "", -1
    for match in _USAGE.finditer(text):
        found.add(Usage(owner if match.start() == end else "", match[1], match[2]))
        owner, end = match[1] if match[2] == "." else "", match.end()
    return found


def doubtful(text: str, task: str, left: Set[Usage], *, any_call: bool) -> Iterator[Usage]:
    """The uses of the task's words in a text, other than those that the models have `left`.

    With `any_call`, also each call of something that the text does not define.
    """
    named, own = {*_NAME.findall(task.casefold())}, {*_DEFINED.findall(text)}
    for usage in usages(text) - left:
        is_foreign_call = usage.follower == "(" and usage.name not in own
        is_named = usage.name.casefold() in named or usage.owner.casefold() in named
        if is_named or (any_call and is_foreign_call):
            yield usage
