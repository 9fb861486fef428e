from old import log


def take(amount):
    log(f"took {amount}")
    return amount
