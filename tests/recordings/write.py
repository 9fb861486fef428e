"""Write expected.json and the snapshots anew, after a change that is meant to alter what runs do.

    python tests/recordings/write.py                   write them
    python tests/recordings/write.py --dump DIR [WORD] write each part in full under DIR instead

To see why a digest differs, dump both versions of the code and compare them with `diff -r`.
WORD keeps to the scenarios whose names hold it.
"""

import argparse
import os
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS.parent / "examples")]

from recordings.recorder import EXPECTED, record, summary, text_of  # noqa: E402
from recordings.scenarios import SCENARIOS  # noqa: E402
from recordings.transcripts import snapshots  # noqa: E402


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--dump", type=Path)
    parser.add_argument("word", nargs="?", default="")
    asked = parser.parse_args()
    os.environ["TACHAVA_EMBEDDINGS"] = "none"  # as in the tests
    if asked.dump:
        for name in (name for name in SCENARIOS if asked.word in name):
            (asked.dump / name).mkdir(parents=True, exist_ok=True)
            for part, held in record(SCENARIOS[name]).items():
                text = text_of(held, indent=1).replace("\\n", "\\n\n")
                (asked.dump / name / f"{part}.txt").write_text(f"{text}\n", "utf-8")
    elif asked.word:
        parser.error("WORD goes with --dump")
    else:
        lines = [f'"{name}": {text_of(summary(record(make)))}' for name, make in SCENARIOS.items()]
        EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
        for file, text in snapshots().items():
            file.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
