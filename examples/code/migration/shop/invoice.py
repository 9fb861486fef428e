from old import log


def send(number):
    log("invoice " + str(number))
    return number
