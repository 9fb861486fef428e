from old import log


def grant(amount):
    log(f"gave back {amount}")
    return amount
