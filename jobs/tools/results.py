"""The strict layer's view of results: as exact values, and whether they look like failures."""

import ast
import json
import math
import re
from typing import Any

from pydantic_core import to_jsonable_python

from ...sandbox.prelude import parse
from ...state import values
from .acting import Failed, Oversized, Unknown

MOST_CHARACTERS = 10_000_000
# A longer text that begins like an error is more likely a log than a failure.
LONGEST_ERROR = 4000
_LONGEST_LITERAL = 1_000_000

_ERROR_TEXT = re.compile(
    r"\W{0,4}(?:(?:[a-z]+ ){0,2}(?:error|exception)(?: code)?(?: \d+)? *(?:[:!(]|- |$)"
    r"|error (?:executing|calling|while|in|during)\b|(?:an?|some) (?:\w+ )?error (?:has )?occurred"
    r"|[\w.]+(?-i:Error|Exception)[:(]|traceback \(most recent|fatal:|failed(?::| to )"
    r"|(?:unable to|could not|couldn't|cannot) \w|(?:access|permission) denied"
    r"|(?:not found|unauthori[sz]ed|forbidden|service unavailable|rate limit exceeded)\W*$"
    r"|(?:http )?[45]\d\d:? (?:bad|not|unauth|forbid|too many|internal|service|gateway))",
    re.IGNORECASE,
)
_NO_ERROR = re.compile(r"\W*(?:no|zero|without) |.{0,30}errors?: *(?:none|0)\W*$", re.IGNORECASE)
# An error of these kinds may have come after the work was done.
_CUT_OFF = re.compile(
    r"time[d ]*out|deadline|connection|disconnect|socket|network|broken ?pipe|gone away|\bEOF"
    r"|incomplete ?read|(?:Read|Write|RemoteProtocol|SSL|ChunkedEncoding)Error|ClosedResource"
    r"|bad gateway|no response|(?:status|code|http)\W{0,3}50[24]\b",
    re.IGNORECASE,
)
# Unless the request plainly never left.
_NOT_SENT = re.compile(
    r"connection ?refused|ConnectError|(?:could not|failed to|unable to|can.?not) connect"
    r"|too many connections|name or service not known",
    re.IGNORECASE,
)
_SETBACKS = {"fail", "failed", "failure", "declined", "denied", "rejected"}
_NO_OUTCOME = re.compile(
    r"(?:\w+ ){0,4}(?:timed[ _-]?out\b.{0,80}|time[ _-]?out\W*)|unknown", re.IGNORECASE
)
_PLACEHOLDERS = {"", "null", "none", "nil", "n/a", "undefined", "unknown", "[]", "{}"}


def as_value(result: Any) -> Any:
    """Raises `Oversized`."""
    try:
        try:
            value = values.normalise(result)
        except values.TooLarge:
            raise
        except ValueError:
            value = values.normalise(_tamed(result))
        size = len(value) if isinstance(value, str) else len(values.dump(value))
        if size > MOST_CHARACTERS:
            raise values.TooLarge(
                f"it has {size:,} characters, and {MOST_CHARACTERS:,} can be kept"
            )
    except (values.TooLarge, RecursionError) as error:
        raise Oversized(f"its result is too large ({error})") from None
    return value


def _tamed(result: Any) -> Any:
    """Whatever a tool returned, in the types of JSON."""
    if isinstance(result, dict):
        return {_tamed(str(key)): _tamed(item) for key, item in result.items()}
    if isinstance(result, list | tuple):
        return [_tamed(item) for item in result]
    if isinstance(result, str):
        return result.encode(errors="replace").decode()
    if isinstance(result, bytes):
        return result.decode(errors="replace")
    if isinstance(result, float) and not math.isfinite(result):
        return str(result)
    try:
        return values.normalise(result)
    except values.TooLarge:
        raise
    except ValueError:
        return _tamed(to_jsonable_python(result, fallback=str, bytes_mode="base64"))


def from_mcp(structured: Any, text: str) -> Any:
    """A server's result as data. Servers wrap plain values, or print them as JSON or Python."""
    if isinstance(structured, dict) and list(structured) in (["result"], ["content"]):
        return next(iter(structured.values()))
    if structured is not None:
        return structured
    if text[:1] in ("[", "{"):
        for read in (json.loads, _literal)[: 1 + (len(text) < _LONGEST_LITERAL)]:
            try:
                return read(text)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return text


def _literal(text: str) -> Any:
    return ast.literal_eval(parse(text, "eval"))  # pyright: ignore[reportArgumentType]


def from_text(text: str) -> Any:
    """A result that LangChain has turned into a message."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return from_mcp(None, text)


def error_in(result: Any) -> str | None:
    """The error that a result reports, although it came back as a success."""
    if isinstance(result, list) and len(result) == 1:
        result = result[0] if isinstance(result[0], dict) and len(result[0]) <= 2 else None
    if isinstance(result, dict):
        failed = (
            any(result.get(key) for key in ("error", "isError", "is_error"))
            or any(result.get(key) is False for key in ("ok", "success"))
            or result.get("status") == "error"
        )
        return values.show(result, values.WHOLE) if failed else None
    if not isinstance(result, str) or len(result) > LONGEST_ERROR:
        return None
    text = result.strip()
    if text.startswith("{") and isinstance(parsed := from_mcp(None, text), dict):
        return error_in(as_value(parsed))
    return repr(text) if _ERROR_TEXT.match(text) and not _NO_ERROR.match(text) else None


def trouble(message: str) -> Failed | Unknown:
    """Whether an error reads as a lost reply. One that does not is still no proof of no effect."""
    is_cut_off = _CUT_OFF.search(message) and not _NOT_SENT.search(message)
    return (Unknown if is_cut_off else Failed)(message)


def reports_failure(result: Any) -> bool:
    """Whether a call that changes things says that it did not, or cannot tell.

    From a read, this is just data."""
    if not isinstance(result, dict):
        return result is False or _lacks_outcome(result)
    statuses = [result.get(key) for key in ("status", "status_code", "statusCode")]
    return bool(result.get("errors")) or any(
        400 <= status < 600
        if type(status) is int
        else str(status).lower() in _SETBACKS or _lacks_outcome(status)
        for status in statuses
    )


def _lacks_outcome(said: Any) -> bool:
    return isinstance(said, str) and _NO_OUTCOME.fullmatch(said.strip()) is not None


def is_hollow(result: Any) -> bool:
    """Whether a result is empty, or has a shape and only default values in it."""
    return not isinstance(result, int) and _is_default(result)  # a plain 0 or False says something


def _is_default(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_default, value.values() if isinstance(value, dict) else value))
    if isinstance(value, str):
        return len(value) < 100 and value.strip().lower() in _PLACEHOLDERS
    return not value
