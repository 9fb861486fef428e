"""Parse `--db` as a SQLite file or a Postgres URL.

No message here quotes a URL, since it may hold a password.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from platformdirs import user_data_path

from ..state.errors import InputError

_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
MALFORMED = (
    f"The database's URL cannot be read. Write it as {_FORM}, and percent-encode any "
    "@ / ? & or % inside a part, as %40 for @."
)

# Stricter than libpq, which would take the rest of a password after "@" or "/" for a host's name.
_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?)://(?:(?P<user>[^:@/?]*)(?::[^@/?]*)?@)?"
    r"(?P<place>(?:(?:\[[^]@/?]*\]|[^:@/?,[]*)(?::\d*)?(?:,|(?=[/?]|$)))+(?:/[^@?]*)?)"
    r"(?:\?(?P<query>[^@]*))?",
    re.IGNORECASE,
)
_SECRET = re.compile(r"password|secret|scram_", re.IGNORECASE)


@dataclass(frozen=True)
class PostgresUrl:
    """A URL with and without its password. `str` gives the form without."""

    public: str
    secret: str = field(repr=False)

    def __str__(self) -> str:
        return self.public


Location = Path | PostgresUrl


def locate(given: str | None) -> Location:
    """The database that `--db` names, or the file in the user's data folder."""
    if given is None:
        return user_data_path("tachava", appauthor=False).resolve() / "runs.db"
    if re.match(r"\s*postgres(ql)?:", given, re.IGNORECASE):
        return _postgres(given.strip())
    if re.search(r"\w\w://|\bpassword\s*=", given):
        raise InputError(f"That kind of database is not supported. Give --db a path, or {_FORM}.")
    if given.strip() in ("", ":memory:"):
        raise InputError("--db needs the path of a file, in which runs are kept.")
    # Links are followed so that every name of the file leads to the same locks.
    return Path(os.path.realpath(os.path.expanduser(given)))


def chosen_location(given: str | None) -> Location:
    """The same, with `TACHAVA_DB` in the place of a database that is not given."""
    return locate(os.environ.get("TACHAVA_DB") or None if given is None else given)


def _postgres(url: str) -> PostgresUrl:
    parts = _URL.fullmatch(url)
    if parts is None:
        raise InputError(MALFORMED)
    scheme, user = parts["scheme"].lower(), f"{parts['user']}@" if parts["user"] else ""
    options = [option for option in (parts["query"] or "").split("&") if option]
    query = "&".join(o for o in options if not _SECRET.search(unquote(o.partition("=")[0])))
    public = f"{scheme}://{user}{parts['place']}{'?' if query else ''}{query}"
    return PostgresUrl(public, scheme + url[len(scheme) :])
