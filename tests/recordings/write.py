"""Write expected.json and the snapshots anew, after a change that is meant to alter what runs do.

Usage: python tests/recordings/write.py
"""

import os
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS.parent / "examples")]

from recordings.recorder import EXPECTED, record, summary, text_of  # noqa: E402
from recordings.scenarios import SCENARIOS  # noqa: E402
from recordings.transcripts import snapshots  # noqa: E402


def main():
    os.environ["TACHAVA_EMBEDDINGS"] = "none"  # as in the tests
    lines = [f'"{name}": {text_of(summary(record(make)))}' for name, make in SCENARIOS.items()]
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    for file, text in snapshots().items():
        file.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
