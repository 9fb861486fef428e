"""How close the real Gemini client comes to a configured rate, against a server on loopback.

The work is many independent votes through one graph. Requests are timed as the server sees them.
"""

import argparse
import json
import sys
import time
from bisect import bisect_left
from pathlib import Path

from tachava import Settings, create_vote

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from loopback import Loopback

MARGIN = 10
LATENCY = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rpm", type=int, default=4000)
    parser.add_argument("--minutes", type=float, default=1.5)
    options = parser.parse_args()

    def reply(messages: object, schema: object) -> dict[str, object]:
        time.sleep(LATENCY)
        return {"reasoning": "", "actions": ["yes"]}

    with Loopback(reply) as server:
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
    print(json.dumps(found))


if __name__ == "__main__":
    main()
