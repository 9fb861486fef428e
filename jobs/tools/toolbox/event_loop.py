"""Runs coroutines for nodes, which are threads."""

import asyncio
import threading
from collections.abc import Awaitable
from functools import cache
from typing import TypeVar

T = TypeVar("T")

_lock = threading.Lock()


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="tachava-tools", daemon=True).start()
    return loop


def finish(work: Awaitable[T], seconds: float, loop: asyncio.AbstractEventLoop | None = None) -> T:
    """Wait for `work`, and cancel it at the timeout. Without `loop`, one is kept for this."""

    async def timed() -> T:
        return await asyncio.wait_for(work, seconds)

    with _lock:
        loop = loop or _own_loop()
    return asyncio.run_coroutine_threadsafe(timed(), loop).result()
