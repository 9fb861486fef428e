def _done(line):
    with open("done.txt", "a") as file:
        print(line, file=file)
    return line


def pack(item: str) -> str:
    return _done(f"packed {item}")


def post(label: str) -> str:
    return _done(f"posted {label}")


TOOLS = [pack, post]
