RULES = "Say where the new item belongs in the ranking. Write its place, where 1 is the first."


def placing(ranked, item):
    places = [f"{place}. {name}" for place, name in enumerate(ranked, 1)]
    return "\n".join(["The ranking so far:", *places, f"New item: {item}"])
