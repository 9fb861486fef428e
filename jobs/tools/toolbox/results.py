"""Turns what a tool returned into an exact value, and tells whether that value reads as a failure.

Content blocks, from MCP or from LangChain, become one value in which media are only named.
"""

import ast
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import HumanMessage
from pydantic_core import to_jsonable_python

from ....sandbox.prelude import parse
from ....state import values
from ..provenance import texts_of
from .call import CallError, CallFailed, ResultTooLarge, UnknownOutcome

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

Block = Mapping[str, Any]

# The types of the blocks that can carry a medium, in LangChain's form and in the providers'.
_MEDIA = ("image", "audio", "video", "file", "image_url", "input_audio", "document")


def as_value(result: Any) -> Any:
    """A result as an exact value of the types of JSON. Raises `ResultTooLarge`."""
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
        raise ResultTooLarge(f"its result is too large ({error})") from None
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


def error_of(message: str) -> CallError:
    """The exception for an error's text. If the reply seems lost, the outcome is unknown."""
    is_cut_off = _CUT_OFF.search(message) and not _NOT_SENT.search(message)
    return (UnknownOutcome if is_cut_off else CallFailed)(message)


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


@dataclass(frozen=True)
class IncompleteResult:
    """A result whose media are only named. `kinds` are theirs, such as "image"."""

    value: Any
    kinds: Sequence[str]


def text_of(blocks: Sequence[Block]) -> str:
    return "\n".join(map(_written, blocks))


def value_of(structured: Any, blocks: Sequence[Block]) -> Any:
    """The value of an MCP result. It is an `IncompleteResult` if a block has no text."""
    unseen = (b for b in blocks if b["type"] != "resource_link")
    kinds = [block["type"] for block in unseen if "text" not in block.get("resource", block)]
    value = _value_of(structured, blocks)
    return IncompleteResult(value, kinds) if kinds else value


def without_media(result: Any) -> Any:
    """A Python tool's result, in which a block that carries a medium's bytes is only named."""
    parts = result if isinstance(result, list | tuple) else [result]
    media = [*map(_medium_in, parts)]
    if not any(media):
        return result
    named = [_written(medium) if medium else p for p, medium in zip(parts, media, strict=True)]
    texts = [p.get("text") if isinstance(p, dict) and p.get("type") == "text" else p for p in named]
    is_text = all(isinstance(text, str) for text in texts)
    value = "\n".join(map(str, texts)) if is_text else named
    return IncompleteResult(value, [medium["type"] for medium in media if medium])


def _medium_in(part: Any) -> Block | None:
    if not (isinstance(part, dict) and part.get("type") in _MEDIA):
        return None
    try:
        (block,) = map(dict, HumanMessage([part]).content_blocks)
    except (ValueError, LookupError, TypeError, AttributeError):  # data with such a `type`
        return None
    if "base64" not in block or str(block.get("mime_type")).startswith("text/"):
        return None
    return {"type": block["type"], "mimeType": block.get("mime_type")}


def _value_of(structured: Any, blocks: Sequence[Block]) -> Any:
    """Structured content stands for the text blocks, but need not hold the resources."""
    value = from_mcp(structured, text_of(blocks))
    resources = [block for block in blocks if block["type"] in ("resource", "resource_link")]
    if structured is None or not resources:
        return value
    held = set(texts_of(structured))
    if not (missing := [_written(block) for block in resources if _gist(block) not in held]):
        return value
    if isinstance(value, str):
        return "\n".join([value, *missing])
    has_room = isinstance(value, dict) and "resources" not in value
    return {**(value if has_room else {"result": value}), "resources": missing}


def blocks_of(content: str | Sequence[Any]) -> list[Block]:
    """MCP blocks from LangChain's adapter, which drops a link's name and a blob's URI."""

    def block(part: Any) -> Block:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        kind = "resource_link" if "url" in part else part["type"]
        return {**part, "type": kind, "uri": part.get("url"), "mimeType": part.get("mime_type")}

    return [block(part) for part in ([content] if isinstance(content, str) else content)]


def _gist(block: Block) -> str:
    inner = block.get("resource", block)
    return inner.get("text", inner["uri"])


def _written(block: Block) -> str:
    inner = block.get("resource", block)
    if "text" in inner:
        return inner["text"]
    if block["type"] == "resource_link":
        kind, about = "link", ("uri", "name", "mimeType", "description")
    else:
        kind, about = f"{block['type']}, not shown", ("uri", "mimeType")
    said = " | ".join(str(inner[key]) for key in about if inner.get(key))
    return f"[{kind}: {said}]" if said else f"[{kind}]"
