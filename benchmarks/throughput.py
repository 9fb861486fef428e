"""How close the real Gemini client comes to a configured rate, against a server on loopback.

The work is many independent votes through one graph. Requests are timed as the server sees them.
With --storm, it answers 429 to everything for a while, and the way back to the rate is timed.
"""

import argparse
import json
import logging
import sys
import time
from bisect import bisect_left
from pathlib import Path

from tachava import Settings, create_vote

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from loopback import Fault, Loopback, Seen, rate_limited

MARGIN = 10
LATENCY = 0.2
STORM_BEGINS = 15.0
# Full speed is this share of the rate, kept up over so many seconds.
FULL_SHARE, FULL_SPAN = 0.95, 2.0


def recovery(times: list[float], storm: float, rpm: int) -> dict[str, float | None]:
    """`times` are those of the requests, in seconds from the first."""

    def rate(start: float, span: float) -> int:
        return round((bisect_left(times, start + span) - bisect_left(times, start)) * 60 / span)

    end = STORM_BEGINS + storm
    back = (at for at in times if at >= end and rate(at, FULL_SPAN) >= FULL_SHARE * rpm)
    return {
        "rpm_before": rate(STORM_BEGINS - 10, 10),
        "rpm_in_storm": rate(STORM_BEGINS, storm),
        "seconds_to_full_speed": next((round(at + FULL_SPAN - end, 1) for at in back), None),
        "rpm_10_to_20_s_after": rate(end + 10, 10),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rpm", type=int, default=4000)
    parser.add_argument("--minutes", type=float, default=1.5)
    parser.add_argument("--storm", type=float, default=0, metavar="SECONDS")
    options = parser.parse_args()
    logging.getLogger("tachava.models.gateway").setLevel(logging.ERROR)

    def storm(seen: Seen) -> Fault | None:
        into = seen.time - server.requests[0].time - STORM_BEGINS
        return rate_limited() if 0 <= into < options.storm else None

    def reply(messages: object, schema: object) -> dict[str, object]:
        time.sleep(LATENCY)
        return {"reasoning": "", "actions": ["yes"]}

    with Loopback(reply, gate=storm) as server:
        vote = create_vote(
            server.model("gemini"), settings=Settings(rpm=options.rpm, margin=MARGIN)
        )
        count = int(options.rpm * options.minutes / MARGIN)
        questions = [{"task": f"Is {number} a number?"} for number in range(count)]
        results = vote.batch(questions, {"max_concurrency": 8})
    times = sorted(request.time for request in server.requests)
    busiest = max(bisect_left(times, start + 60) - index for index, start in enumerate(times))
    mean = (len(times) - 1) / (times[-1] - times[0]) * 60
    found = {
        "answered": sum(result["answer"] == "yes" for result in results),
        "requests": len(times),
        "mean_rpm": round(mean),
        "share_of_limit": round(mean / options.rpm, 3),
        "most_in_any_minute": busiest,
    }
    if options.storm:
        found |= recovery([at - times[0] for at in times], options.storm, options.rpm)
    print(json.dumps(found))


if __name__ == "__main__":
    main()
