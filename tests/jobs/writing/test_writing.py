import re

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from scripted import Scripted, in_turn

from tachava import InputError, Settings, Writing, create_solver

SHORT = "len(text.split()) <= 3"
OUTLINE = {"facts": ["The dog is Rex"], "parts": ["Rex leaves", "Rex roams", "Rex returns"]}


def drafts(*texts):
    return in_turn(*({"text": text} for text in texts))


def written(model, *checks, given=None, **settings):
    solver = create_solver(model, domain=Writing(checks), settings=Settings(seed=1, **settings))
    return solver.invoke(given or {"task": "Write of rain"})


def preferring(text):
    return lambda call: {"better": "A" if f"Reply A:\n{text}\n" in call.last else "B"}


def attacking(quote):
    return {"objections": [{"quote": quote, "flaw": "It is dull."}]}


def in_parts(**handlers):
    def draft(call):
        return {"text": f"Part {re.search(r'only part (.)', call.last)[1]}."}

    def notes(call):
        return {"facts": [f"Seen in {call.last}"]}

    return Scripted(
        length={"words": 40_000}, outline=OUTLINE, notes=notes, **{"draft": draft} | handlers
    )


def test_a_check_vetoes_and_the_writer_is_told_how_far_off_it_was():
    def draft(call):
        return {
            "text": "Rain." if "len(text.split()) is 5" in call.last else "It rains all day long."
        }

    output = written(Scripted(draft=draft), SHORT)
    assert (output["status"], output["result"]) == ("succeeded", {"text": "Rain."})


def test_a_check_that_cannot_be_met_is_named_and_the_best_draft_is_kept():
    model = Scripted(draft=drafts("It is dry all day.", "Some rain.", "It is dry all day."))
    output = written(model, SHORT, "'rain' in text", "len(text) < 0")
    assert (output["status"], output["result"]) == ("failed", {"text": "Some rain."})
    assert output["reason"] == (
        "No draft passed: the check `len(text) < 0` does not hold (len(text) is 10)."
    )
    assert output["messages"][-1].text.endswith("The best draft:\nSome rain.")
    assert (model.count("draft"), model.count("attack")) == (12, 0)


def test_one_sample_is_one_draft():
    model = Scripted(draft=drafts("It rains all day long.", "Rain."))
    assert written(model, SHORT, strategy="single")["status"] == "failed"
    assert model.count("draft") == 1


def test_the_expert_writes_what_the_workers_cannot():
    models = {
        "worker": Scripted(draft=drafts("It rains all day.")),
        "expert": Scripted(draft=drafts("Wet.")),
    }
    output = written(models, SHORT)
    assert (output["result"], output["decided_by"]) == ({"text": "Wet."}, {"expert": 1})


@pytest.mark.parametrize(
    ("quote", "revision", "preference", "kept"),
    [
        ("rain falls", "Rain drums.", preferring("Rain drums."), "Rain drums."),
        ("rain falls", "Rain drums.", {"better": "B"}, "Rain falls."),
        (
            "rain falls",
            "Rain drums on the roof.",
            preferring("Rain drums on the roof."),
            "Rain falls.",
        ),
        ("snow falls", "Rain drums.", preferring("Rain drums."), "Rain falls."),
        ("", "Rain drums.", preferring("Rain drums."), "Rain falls."),
    ],
    ids=["better", "by order", "fails a check", "misquoted", "unquoted"],
)
def test_a_revision_needs_a_true_quotation_the_checks_and_both_orders(
    quote, revision, preference, kept
):
    def draft(call):
        return {"text": revision if "It is dull." in call.last else "Rain falls."}

    model = Scripted(draft=draft, attack=attacking(quote), preference=preference)
    assert written(model, SHORT)["result"] == {"text": kept}


def test_the_consolidator_picks_among_the_drafts_that_pass():
    model = Scripted(
        draft=drafts("Wet.", "Damp.", "Far too many words here."), preference=preferring("Damp.")
    )
    assert written(model, SHORT)["result"] == {"text": "Damp."}
    assert not any("Far too" in call.last for call in model.asked("preference"))


def test_a_long_text_keeps_its_names_and_facts_from_part_to_part():
    model = in_parts()
    output = written(model)
    assert (output["result"], output["step_count"]) == (
        {"text": "Part 1.\n\nPart 2.\n\nPart 3."},
        3,
    )
    for call in (model.asked("draft")[-1], model.asked("attack")[-1]):
        assert "The dog is Rex; Seen in Part 1.; Seen in Part 2." in call.last


def test_a_part_may_not_break_a_check_that_held():
    model = in_parts(draft=lambda call: {"text": "Wet." if call.number else "Very wet."})
    output = written(model, "'Very' not in text", "text.count('Wet') == 3")
    assert (output["status"], output["rollbacks"]) == ("succeeded", 0)


def test_a_fault_in_an_earlier_part_has_the_text_written_once_more():
    model = in_parts(draft=lambda call: {"text": "Once." if "Last time" in call.last else "Then."})
    output = written(model, "text.startswith('Once')")
    assert (output["status"], output["rollbacks"]) == ("succeeded", 1)


def test_the_first_text_is_kept_if_the_second_is_worse():
    model = in_parts(draft=lambda call: {"text": "Dry." if "Last time" in call.last else "Rain."})
    output = written(model, "'Rain' in text", "text.startswith('Once')")
    assert (output["status"], output["result"]["text"].split()) == ("failed", ["Rain."] * 3)


def test_a_text_resumes_after_a_crash_with_no_part_written_twice():
    class Crash(BaseException):
        pass

    def attack(call):
        if "only part 3" in call.last and not crashed:
            crashed.append(True)
            raise Crash

    crashed, thread = [], {"configurable": {"thread_id": "t"}}
    model, kept = (
        in_parts(attack=attack),
        {"checkpointer": InMemorySaver(), "store": InMemoryStore()},
    )
    with pytest.raises(Crash):
        create_solver(model, domain=Writing(), **kept).invoke({"task": "Rex"}, thread)
    output = create_solver(model, domain=Writing(), **kept).invoke(None, thread)
    assert (output["result"]["text"].count("Part"), model.count("draft")) == (3, 9)


def test_steps_are_the_parts_and_a_steps_check_reads_its_part():
    steps = [{"do": "Open", "check": "text == 'Hi.'"}, {"do": "Close", "check": "text == 'Bye.'"}]
    model = Scripted(draft=drafts("Bye.", "Hi.", "Hi.", "Hi.", "Bye."))
    assert written(model, given={"steps": steps})["result"] == {"text": "Hi.\n\nBye."}
    failed = written(Scripted(draft=drafts("Bye.")), given={"steps": steps})
    assert (failed["status"], failed["reason"][:10]) == ("failed", "In part 1,")


def test_a_check_may_be_a_function_or_a_pattern_and_may_fail_on_a_draft():
    def is_calm(text):
        """It does not shout."""
        return "!" not in text

    model = Scripted(draft=drafts("Rain!", "Rain", "Soft rain"))
    output = written(model, is_calm, "re.search(r'[Rr]ain', text)", "text.split()[1] != 'x'")
    assert output["result"] == {"text": "Soft rain"}
    assert "- It does not shout." in model.asked("draft")[0].last


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("under 100 words", "not a Python expression"),
        ("len(txt) < 5", "does not read `text`"),
        ("words(text) < 5", "words"),
        ("len(text)", "neither True nor False"),
        ("text.length < 5", "length"),
        ("len(text) < '5'", "TypeError"),
        (lambda text: True, "docstring"),
    ],
)
def test_a_check_that_could_never_pass_is_refused_before_any_call(check, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        Writing([check])


def test_a_model_that_writes_nothing_fails_the_run():
    output = written(Scripted(draft=AIMessage("no JSON")))
    assert (output["status"], "no draft was usable" in output["reason"]) == ("failed", True)


def test_a_text_past_the_limit_is_refused_after_one_call():
    output = written(Scripted(length={"words": 10**7}))
    assert (output["status"], output["usage"]["calls"]) == ("failed", 1)
