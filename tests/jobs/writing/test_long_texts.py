"""A text's parts and prompts follow the model's profile."""

import re

import pytest
from scripted import Scripted, in_turn

from tachava import Settings, Writing, create_solver
from tachava.state.context_window import tokens_in
from tachava.state.profile import SMALL_MODEL


def written(model, given, **profile):
    settings = Settings(seed=1, profile=profile)
    return create_solver(model, domain=Writing(), settings=settings).invoke(given)


def part(number):
    return " ".join(f"Line {n} of part {number}." for n in range(60))


def in_parts(words=0):
    def outline(call):
        count = int(re.search(r"exactly (\d+) parts", call.last)[1])
        return {"facts": [], "parts": [f"Go on {n}" for n in range(count)]}

    def draft(call):
        number = re.search(r"only part (\d+)", call.last)
        return {"text": part(number[1] if number else 0)}

    def notes(call):
        return {"facts": [f"Fact {call.number}.{n}" for n in range(20)]}

    return Scripted(length={"words": words}, outline=outline, draft=draft, notes=notes)


@pytest.mark.parametrize(
    ("words", "profile", "parts"),
    [(5000, {}, 1), (5000, {"max_output_tokens": 4096}, 3), (900, SMALL_MODEL, 3)],
)
def test_a_text_has_parts_only_if_one_reply_cannot_hold_it(words, profile, parts):
    output = written(in_parts(words), {"task": "Write of rain"}, **profile)
    assert (output["status"], output["step_count"]) == ("succeeded", parts)


def test_the_last_part_s_writer_and_critics_see_all_earlier_parts_and_facts():
    model = in_parts()
    output = written(model, {"steps": ["Go on"] * 9})
    before = "\n\n".join(map(part, range(1, 9)))
    for call in (model.asked("draft")[-1], model.asked("attack")[-1]):
        assert before in call.last and len(re.findall(r"Fact \d", call.last)) == 8 * 20
    assert not output.get("shortened")


def test_a_text_that_outgrows_the_window_keeps_its_start_and_end_and_says_so():
    model = in_parts()
    output = written(model, {"steps": ["Go on"] * 12}, max_input_tokens=4000)
    last = model.asked("draft")[-1].last
    assert all(s in last for s in ("Line 0 of part 1.", "left out …]", "Line 59 of part 11."))
    assert max(sum(map(tokens_in, call.contents)) for call in model.calls) < 3600
    assert "the text so far" in output["shortened"]
    assert output["result"]["text"] == "\n\n".join(map(part, range(1, 13)))


def test_an_earlier_text_that_is_to_be_changed_is_shown_whole():
    model, text = in_parts(), "\n\n".join(map(part, range(20)))
    said = [("user", "Write of rain"), ("assistant", text), ("user", "Make it calmer")]
    written(model, {"messages": said})
    assert text in model.asked("draft")[0].text


def test_a_draft_keeps_its_indent_and_its_hard_line_breaks():
    text = "    code\n\nA line  \nAnother"
    output = written(Scripted(draft={"text": f"\n{text}\n"}), {"task": "Write"})
    assert output["result"] == {"text": text}


class Untrusted(Scripted):
    profile_additions: dict = {"trusted_critic": False}  # noqa: RUF012


def prefers_the_worse(call):
    return {"better": "A" if "Reply A:\nWorse" in call.last else "B"}


def test_an_untrusted_consolidator_replaces_no_draft_and_no_critic_is_paid():
    worker = Scripted(draft=in_turn({"text": "Good."}, {"text": "Worse."}))
    judge = Untrusted(preference=prefers_the_worse)
    output = written({"worker": worker, "consolidator": judge}, {"task": "Write"})
    assert (output["result"], judge.calls, worker.count("attack")) == ({"text": "Good."}, [], 0)


def test_an_untrusted_advocate_is_not_asked_and_a_trusted_consolidator_still_chooses():
    worker = Scripted(
        draft=in_turn({"text": "Good."}, {"text": "Worse."}), preference=prefers_the_worse
    )
    models = {"worker": worker, "advocate": (advocate := Untrusted()), "consolidator": worker}
    assert (written(models, {"task": "Write"})["result"], advocate.calls) == (
        {"text": "Worse."},
        [],
    )
