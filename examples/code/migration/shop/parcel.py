from old import log


def ship(town):
    log(f"on its way to {town}")
    return town
