from new import log_event


def log(text):
    log_event(text, level="legacy")
