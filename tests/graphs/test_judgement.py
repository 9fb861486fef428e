"""Questions that take judgement: mistakes that all workers share, wordings, and the reply."""

import re

import pytest
from contract_review import CONTRACT, Verdict, review
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from scripted import (
    Scripted,
    asking,
    by_seat,
    choosing,
    first_label,
    grouping,
    in_turn,
    objecting,
    says,
)

from tachava import Illegal, Settings, create_deliberation, create_solver, create_vote

SIGN = {"task": "Should we sign it?", "documents": [CONTRACT.read_text()]}
NOES = ["No, do not sign it", "Reject the contract", "Walk away from this deal"]
CLAUSE = "shall indemnify ... without limit"


def ask(model, given=SIGN, settings=None, **options):
    settings = Settings(seed=1, **settings or {})
    return create_deliberation(model.seats(), settings=settings, **options).invoke(given)


def voted(model, given=SIGN):
    return create_vote(model.seats()).invoke(given)["answer"]


def only_if(words, handler):
    return lambda call: handler(call) if words in call.text else None


def test_a_verifier_catches_the_mistake_of_every_worker():
    model = Scripted(worker=lambda call: "90" if "over the budget" in call.last else "120")
    output = ask(model, verifiers=[lambda answer: "over the budget" if int(answer) > 100 else None])
    assert (voted(model), output["answer"], output["assurance"]) == ("120", "90", "agreed")
    assert '"120": over the budget' in output["messages"][-1].text


@pytest.mark.parametrize("wrapped", [lambda f: f, RunnableLambda])
def test_the_world_model_catches_it(wrapped):
    def consequences(answer):
        return AIMessage("The cash runs\nout in May." if answer == "Yes" else "Nothing changes.")

    critique = only_if("runs out in May", objecting(quote="cash runs out", alternative="No"))
    model = Scripted(worker="Yes", critique=critique, ruling=choosing("No"))
    assert (voted(model), ask(model)["answer"]) == ("Yes", "Yes")
    output = ask(model, world_model=wrapped(consequences))
    assert output["answer"] == "No" and "Nothing changes." in output["messages"][-1].text
    assert 'The world model says "cash runs out"' in model.asked("ruling")[-1].last


def test_an_advocates_quotation_from_a_document_catches_it():
    def ruling(call):
        return choosing("No" if "own negligence, without limit" in call.last else "Yes")(call)

    model = Scripted(
        worker="Yes", critique=objecting(quote=CLAUSE, alternative="No"), ruling=ruling
    )
    assert (voted(model), ask(model)["answer"]) == ("Yes", "No")
    invented = objecting(quote="shall indemnify ... for ever", alternative="No")
    output = ask(Scripted(worker="Yes", critique=invented, ruling=choosing("No")))
    assert output["answer"] == "Yes" and output["objections"][0]["outcome"].startswith("dropped")


def test_interrogation_catches_it():
    model = Scripted(
        worker="Yes",
        interrogation=in_turn(asking("W1", "W2", "W3", text="What does A.3 say?"), None),
        testimony=lambda call: says(call, "No", answer="It lifts the limit."),
        ruling=choosing("No"),
    )
    output = ask(model)
    assert (voted(model), output["answer"], output["assurance"]) == ("Yes", "No", "unchecked")
    assert ask(model, settings={"rounds": 0})["answer"] == "Yes"
    assert "first agreed on another answer" in output["messages"][-1].text


def test_the_example_finds_the_clause_in_the_schedule():
    def verdict(sign, advice):
        return {"sign": sign, "yearly_fees": 24_000, "advice": advice}

    no = verdict(False, "A.3 makes our liability unlimited.")
    model = Scripted(
        worker=lambda call: {"answer": verdict(True, f"Section 5 limits it, says {call.seat}.")},
        critique=objecting(quote=CLAUSE, alternative=no),
        ruling=lambda call: {
            "choice": next(name for name, shown in call.candidates.items() if "false" in shown),
            "upheld": call.objections,
        },
    )
    output = review(model.seats())
    assert (output["structured_response"], model.count("proposal")) == (Verdict(**no), 3)
    assert output["messages"][-1].text.startswith("sign: false\nyearly_fees: 24000\nadvice: A.3")


def differing_noes(call):
    return objecting("Yes", alternative=NOES[call.seat])(call)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("groups", [None, lambda call: {"groups": [noes_in(call)]}])
def test_objections_in_different_words_overrule_a_yes(groups, seed):
    model = Scripted(
        worker="Yes, sign it",
        critique=differing_noes,
        grouping=groups,
        ruling=lambda call: {"choice": noes_in(call)[0], "upheld": call.objections},
    )
    output = ask(model, {"task": f"Should we sign offer {seed}?"})
    assert output["answer"] in NOES
    assert {objection["outcome"] for objection in output["objections"]} == {"upheld"}
    assert output["assurance"] == ("agreed" if groups else "unchecked")


def noes_in(call):
    return [name for name, shown in call.candidates.items() if shown in NOES]


@pytest.mark.parametrize("place", [0, -1])
def test_a_judge_who_goes_by_position_overrules_no_wording(place):
    def ruling(call):
        return {"choice": [*call.candidates][place], "upheld": call.objections}

    output = ask(Scripted(worker="Yes, sign it", critique=differing_noes, ruling=ruling))
    assert (output["answer"], output["assurance"]) == ("Yes, sign it", "unchecked")


def test_paraphrases_are_one_vote_so_no_more_workers_are_asked():
    model = Scripted(worker=by_seat(*NOES), grouping=lambda call: {"groups": [noes_in(call)]})
    output = ask(model)
    assert (output["votes"], output["assurance"]) == ({NOES[0]: 3}, "agreed")
    assert (model.count("proposal"), model.count("grouping")) == (3, 1)
    assert all(NOES[1] in call.last for call in model.asked("critique"))


def test_a_repeated_wording_does_not_beat_more_votes_in_different_words():
    answers = ["Yes, sign it", "Yes, sign it", *(f"No, {'very ' * n}unwise" for n in range(10))]
    output = ask(Scripted(worker=by_seat(*answers), grouping=grouping("No")))
    assert output["answer"].startswith("No") and output["votes"]["Yes, sign it"] == 2


def test_the_solver_groups_the_answers_to_a_question_too():
    model = Scripted(
        triage={"needs": "nothing", "kind": "question"},
        worker=lambda call: f"No, it is {'very ' * (call.number + 9 * call.plans)}unwise",
        grouping=grouping("No"),
    )
    output = create_solver(model).invoke({"task": "Should we sign it?"})
    assert output["assurance"]["agreed"] == 1 and model.count("grouping")


@pytest.mark.parametrize(
    "reply", [AIMessage("?"), {"groups": "AB"}, {"groups": [["A", "Z"], [], 3, [["B"]]]}]
)
def test_a_grouping_that_cannot_be_read_groups_nothing(reply):
    output = ask(Scripted(worker=by_seat("Yes, sign it", NOES[0]), grouping=reply))
    assert output["votes"] == {NOES[0]: 4, "Yes, sign it": 1}


def test_numbers_and_choices_are_never_grouped_and_a_weak_model_groups_nothing():
    everything = {"grouping": lambda call: {"groups": [[*call.candidates]]}}
    assert len(ask(Scripted(worker=by_seat("1", "2"), **everything))["votes"]) == 2
    words = Scripted(worker=by_seat(*NOES), **everything)
    assert len(ask(words, {**SIGN, "choices": NOES})["votes"]) == 3
    assert len(ask(words.profiled(trusted_critic=False))["votes"]) == 3


def synthesising(text):
    return lambda call: {"reasoning": "A.3 decides.", "choice": "A", "synthesis": text}


def test_the_consolidator_writes_the_synthesis_of_an_open_answer():
    text = "Do not sign until A.3 is struck out."
    output = ask(Scripted(worker=NOES[0], ruling=synthesising(text)))
    assert (output["answer"], output["assurance"]) == (text, "agreed")
    assert "A.3 decides." in output["reasoning"] and output["confidence"] == 0.9


def test_a_synthesis_passes_the_verifiers_and_never_replaces_a_short_answer():
    model = Scripted(worker=NOES[0], ruling=synthesising("Do not sign, and sue them all."))
    output = ask(model, verifiers=[lambda answer: "too hostile" if "sue" in answer else None])
    assert output["answer"] == NOES[0]
    assert ask(Scripted(worker="No", ruling=synthesising("Yes, after all, sign")))["answer"] == "No"


def test_a_persons_ruling_replaces_the_synthesis():
    model, thread = Scripted(worker=NOES[0], ruling=synthesising(NOES[2])), {"thread_id": "1"}
    graph = create_deliberation(model, checkpointer=InMemorySaver())
    graph.invoke(SIGN, {"configurable": thread}, interrupt_before=["answer"])
    graph.update_state({"configurable": thread}, {"ruling": {"action": "Ask a lawyer first"}})
    assert graph.invoke(None, {"configurable": thread})["answer"] == "Ask a lawyer first"


def test_advocates_see_the_reasoning_and_each_has_a_brief_of_its_own():
    reasoning = "Section 5 limits it. " * 200
    said = {"reasoning": reasoning, "assumptions": ["No annex differs"], "confidence": 0.7}
    quotes = by_seat('"limited to the fees for 12 months"', "capped at one euro")
    model = Scripted(worker=lambda call: says(call, "Yes", evidence=quotes(call), **said))
    output = ask(model)
    assert reasoning.strip() in output["reasoning"]
    for call in model.asked("critique", "ruling"):
        assert all(words in call.last for words in (reasoning, "No annex differs", "70% sure"))
        assert 'says "limited to the fees' in call.last
        assert 'one euro", which the machine did not find' in call.last
    briefs = [re.findall(r"(?m)^- (\w+):", call.last) for call in model.asked("critique")]
    assert sorted(briefs) == [["Assumptions"], ["Facts", "Omissions"], ["Logic", "Risk"]]


def test_advocates_see_the_reasoning_on_a_step_too():
    model = Scripted(worker=lambda call: says(call, "value = 1", reasoning="One is wanted."))
    create_solver(model, settings=Settings(strategy="debate")).invoke({"steps": ["Add 1"]})
    assert all("One is wanted." in call.last for call in model.asked("critique"))
    assert model.count("critique") == 3


def test_an_advocate_may_quote_the_reasoning_that_it_attacks():
    worker = lambda call: says(call, "Yes", reasoning="Annexes never matter.")  # noqa: E731
    output = ask(Scripted(worker=worker, critique=objecting(quote="annexes never matter")))
    assert {objection["outcome"] for objection in output["objections"]} == {"overruled"}


def test_a_hosted_model_is_shown_no_sums_and_reasons_before_it_answers():
    model = Scripted(worker="No")
    ask(model, {"task": "Is it wise?"})
    assert all(len(call.contents) == 2 and "eggs" not in call.text for call in model.calls)
    for call in model.asked("proposal", "critique", "ruling"):
        assert next(iter(call.schema["properties"])) == "reasoning"
    ask(small := Scripted(worker="No").profiled(needs_examples=True), {"task": "Is it wise?"})
    assert "eggs" in small.asked("proposal")[0].text


@pytest.mark.parametrize(
    ("stated", "assurance", "confidence"),
    [(0.05, "unchecked", 0.05), (5, "unchecked", 0.05), (0.8, "agreed", 0.8), (None, "agreed", 1)],
)
def test_the_workers_confidence_is_reported(stated, assurance, confidence):
    output = ask(Scripted(worker=lambda call: says(call, "Yes", confidence=stated)))
    assert (output["assurance"], output["confidence"]) == (assurance, confidence)
    assert ("only 5% sure" in output["messages"][-1].text) == (assurance == "unchecked")


def test_a_step_whose_workers_are_unsure_is_unchecked():
    model = Scripted(worker=lambda call: says(call, "value = 1", confidence=0.05))
    solver = create_solver(model, settings=Settings(strategy="debate"))
    output = solver.invoke({"steps": ["Add 1"]})
    assert output["assurance"]["unchecked"] == 1 and "5% sure" in str(output["assumptions"])


def test_the_reply_gives_the_answer_its_reasons_the_objections_and_the_doubts():
    said = {"reasoning": "Liability is limited.", "assumptions": ["The annex is harmless."]}
    model = Scripted(
        worker=by_seat("No", lambda call: says(call, "Yes", **said)),
        critique=by_seat(objecting("Yes", "A.3 lifts the limit.", quote=CLAUSE), None),
        ruling=lambda call: {**choosing("Yes")(call), "reasoning": "The risk is remote."},
    )
    assert ask(model)["messages"][-1].text.split("\n\n") == [
        "Yes",
        "Reasons:\n- Liability is limited.\n- The risk is remote.",
        f'Objections:\n- Upheld, against this answer: A.3 lifts the limit. It quotes: "{CLAUSE}"',
        'In doubt:\n- 1 of 5 workers answered "No".\n- It assumes: The annex is harmless.',
        "Unchecked: weigh the objections and doubts before you rely on it. "
        "Support among the agents: 60%.",
    ]


def test_a_small_model_votes_before_its_critics_speak_and_is_asked_no_questions():
    model = Scripted(worker="No").profiled(answers_first=True, trusted_critic=False)
    assert ask(model)["answer"] == "No"
    assert [call.title for call in model.calls] == ["sample"] * 3 + ["critique"] * 3


def test_a_tie_that_nobody_settles_still_gives_an_answer():
    model = Scripted(worker=lambda call: "123"[call.seat % 3], ruling=first_label)
    output = ask(model)
    assert (output["answer"], output["assurance"], output["confidence"]) == ("1", "unchecked", 0.3)


def test_an_answer_is_verified_only_if_the_verifiers_refuse_every_other():
    model, given = Scripted(worker="b"), {"task": "Which?", "choices": ["a", "b", "c"]}
    assert ask(model, given, verifiers=[lambda answer: answer != "a"])["assurance"] == "agreed"
    assert ask(model, given, verifiers=[lambda answer: answer == "b"])["assurance"] == "verified"


def test_the_world_model_may_veto_and_its_failure_is_reported():
    def refusing(answer):
        raise Illegal("the account is frozen")

    output = ask(Scripted(worker="Yes"), world_model=refusing)
    assert output["status"] == "failed" and "frozen" in output["reason"]
    output = ask(Scripted(worker="Yes"), world_model=lambda answer: 1 / 0)
    assert (output["answer"], output["assurance"]) == ("Yes", "unchecked")
    assert "ZeroDivisionError" in output["dissent"][0]
