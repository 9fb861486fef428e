def show(sticks):
    raise NotImplementedError


def take(sticks, count):
    raise NotImplementedError


def best_move(sticks):
    raise NotImplementedError


def play(sticks, ask=input, say=print):
    while True:
        say(show(sticks))
        try:
            sticks = take(sticks, int(ask("Take 1, 2 or 3: ")))
        except ValueError:
            continue
        if sticks == 0:
            return "You win"
        sticks = take(sticks, best_move(sticks))
        if sticks == 0:
            return "I win"


if __name__ == "__main__":
    print(play(13))
