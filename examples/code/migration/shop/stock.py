from old import log


def count(shelf):
    log(f"counted shelf {shelf}")
    return shelf
