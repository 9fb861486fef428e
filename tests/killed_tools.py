"""The tools of the killed runs. Each effect is a line of done.txt."""

from pathlib import Path


def _done(line):
    with open("done.txt", "a") as file:
        print(line, file=file)
    return line


def pack(item: str) -> str:
    return _done(f"packed {item}")


def unpack(item: str) -> str:
    return _done(f"unpacked {item}")


def post(label: str) -> str:
    return _done(f"posted {label}")


def log() -> list[str]:
    return Path("done.txt").read_text().splitlines() if Path("done.txt").exists() else []


def standing() -> list[str]:
    """The effects that were not undone. It fails on an undo of what does not stand."""
    lines = []
    for line in log():
        if line.startswith("un"):
            lines.remove(line.removeprefix("un"))
        else:
            lines.append(line)
    return lines


TOOLS = [pack, unpack, post, standing]
