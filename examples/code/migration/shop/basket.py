from old import log


def add(item):
    log(f"added {item}")
    return item
