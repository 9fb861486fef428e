"""Chooses how long to wait for a reply. The default grows, and a user's own value does not."""

from ..state.settings import Settings

# Seconds. Gemini's flex tier aims at 1 to 15 minutes, and OpenAI advises a timeout of 15.
FLEX_TIMEOUT = 900.0
LONGEST = 3600.0
# A hosted model writes more tokens than this in a second.
_SLOWEST_RATE = 30
_MOST_DOUBLINGS = 2


def is_default(settings: Settings) -> bool:
    return settings.timeout == Settings.model_fields["timeout"].default


def for_client(settings: Settings) -> float:
    """The timeout for a client that fixes it when it is built. The gateway may stop sooner."""
    return LONGEST if is_default(settings) else settings.timeout


def for_attempt(
    settings: Settings, *, flex: bool, tokens: int = 0, slowest: float = 0, late: int = 0
) -> float:
    """The timeout of one attempt. The default grows, so that a long reply is not abandoned.

    `tokens` is the room of a reply that is known to be long, `slowest` the seconds that an earlier
    reply took, and `late` the number of this request's attempts that ran out of time.
    """
    if not is_default(settings):
        return settings.timeout
    least = max(FLEX_TIMEOUT if flex else settings.timeout, tokens / _SLOWEST_RATE)
    return min(LONGEST, max(least * 2 ** min(late, _MOST_DOUBLINGS), 2 * slowest))
