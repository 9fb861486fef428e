EVENTS = []


def log_event(text, level):
    EVENTS.append((level, text))
