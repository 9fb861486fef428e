from old import log


def redeem(code):
    log(f"voucher {code}")
    return code
