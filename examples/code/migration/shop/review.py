from old import log


def post(stars):
    log("*" * stars)
    return stars
