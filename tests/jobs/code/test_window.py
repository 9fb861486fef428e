"""Workers see whole what fits the model's window, and replace only what they saw whole."""

import re

from hypothesis import given
from hypothesis import strategies as st
from repositories import CALC, RIGHT, TESTS, edit, git, needs_sandbox, patch, repository, write
from scripted import Scripted, in_turn

from tachava.jobs.code import prompts, viewing
from tachava.state.context_window import tokens_in

ONE = {"strategy": "single"}
SMALL = {**ONE, "profile": {"max_input_tokens": 4000}}


def functions(count, name="f"):
    return "".join(f"\n\ndef {name}{n}(a):\n    return a + {n}\n" for n in range(count))


def prompt_tokens(call):
    return sum(map(tokens_in, call.contents))


READ = patch("read(path='calc.py')")


def writes_back(call):
    """A worker who mends the bug in whatever it was shown of the file."""
    seen = re.search(r"(?s)--- calc\.py\n(.*?)(\n--- |\Z)", call.last)[1]
    return patch(write("calc.py", seen.replace("a - b", "a + b") + "\n"))


def on_branch(repo, output, path="calc.py"):
    return git(repo, "show", f"{output['result']['branch']}:{path}")


@needs_sandbox
def test_a_long_file_is_read_whole_and_survives_being_written_back(solve):
    text = CALC + functions(1500) + "# the end  \n\n\n"
    others = {f"lib/m{n}.py": functions(300, "unrelated") for n in range(90)}
    repo = repository({"calc.py": text, "test_calc.py": TESTS, **others})
    large = {**ONE, "profile": {"max_input_tokens": 10**6}}
    output = solve(repo, READ, writes_back, settings=large)
    assert on_branch(repo, output) == text.replace("a - b", "a + b")
    call, _ = output["model"].calls
    assert all(name in call.last for name in others) and "unrelated" not in call.last
    assert not output.get("shortened")


@needs_sandbox
def test_a_file_that_does_not_fit_can_be_edited_and_not_replaced(solve):
    text = CALC + functions(1500)
    repo = repository({"calc.py": text, "test_calc.py": TESTS})
    output = solve(repo, READ, writes_back, RIGHT, settings=SMALL)
    _, first, second = output["model"].calls
    assert "The rest: read(path='calc.py', line=" in first.last and "-1 != 5" in first.text
    assert re.search("Refused: you were not shown the whole of calc.py.*edit.*read", second.last)
    assert on_branch(repo, output) == text.replace("a - b", "a + b")
    assert "the file calc.py" in output["shortened"]
    assert max(map(prompt_tokens, (first, second))) < 3600


@needs_sandbox
def test_a_file_may_be_replaced_once_that_worker_has_read_it(solve):
    repo = repository({"calc.py": CALC, "test_calc.py": TESTS, "docs/far.md": "Old\nKept\n"})
    both = patch(*RIGHT["actions"], write("docs/far.md", "New\nKept\n"))
    blind = solve(repo, both, settings=ONE)
    assert (blind["status"], blind["usage"]["calls"]) == ("failed", 2)
    partly = solve(repo, patch("read(path='docs/far.md', line=2)"), both, settings=ONE)
    assert "not shown the whole of docs/far.md" in partly["reason"]
    output = solve(repo, both, patch("read(path='docs/far.md')"), both, settings=ONE)
    assert on_branch(repo, output, "docs/far.md") == "New\nKept\n"


def test_no_marker_is_written_into_a_file(workspace):
    own = workspace({"calc.py": CALC, "about.md": "It says [… 5 more left out …].\n"})
    for marker in ("[… 1,200 characters left out …]", "--- The rest: read(path='a', line=9)"):
        for action in (edit("a - b", marker), write("new.py", marker), write("calc.py", marker)):
            assert "stands for text that you were not shown" in own.refusal(action)
    assert own.bytes_after(edit("says", "reads", "about.md")).startswith(b"It reads [")


@needs_sandbox
def test_the_output_and_a_lost_candidate_are_shown_as_they_were(solve):
    printed = "".join(f"line {n} {'-' * 30}\n   ^^^\n" for n in range(100))
    repo = repository({"calc.py": f"print({printed!r})\n{CALC}", "test_calc.py": TESTS})
    long = patch(edit("a - b", "a * b" + functions(100, "added")))
    output = solve(repo, long, RIGHT, settings={"workers": 1})
    first, second = output["model"].asked("patch")
    assert printed.strip() in first.last
    assert "+def added99(a):" in second.last and second.last.count(printed.strip()) == 2


def test_every_look_of_a_reply_is_answered_whole(workspace):
    files = {f"m{n}.txt": f"{'long ' * 60}needle {n}\n" for n in range(50)}
    own = workspace({**files, "big.py": functions(500)})
    found = own.look("search(text='Needle')", "read(path='m1.txt')", "read(path='big.py')")
    assert all(f"{name}:1:{text}" in found for name, text in files.items())
    assert found.endswith(functions(500).rstrip()) and own.window.shortened == []
    assert own.look("search(text='f7(a):\\n    return')").count("big.py:") == 1
    short = own.look("search(text='needle')", room=500)
    assert tokens_in(short) <= 500 and "more lines left out" in short
    assert own.window.shortened == ["the result of search(text='needle')"]


@needs_sandbox
def test_looks_displace_the_first_files_and_never_overflow_the_window(solve):
    files = {f"docs/{name}.md": functions(130, name) for name in "abc"}
    repo = repository({"calc.py": CALC + functions(130), "test_calc.py": TESTS, **files})
    reads = [patch(f"read(path={path!r})") for path in files]
    output = solve(repo, *reads, RIGHT, settings=SMALL)
    calls = output["model"].calls
    for call, text in zip(calls[1:], files.values(), strict=True):
        assert text.rstrip() in call.last
    assert output["status"] == "succeeded" and max(map(prompt_tokens, calls)) < 3600


@needs_sandbox
def test_an_untrusted_advocate_is_not_asked_and_cannot_outweigh_the_votes(solve):
    tests = {"tests": ["assert add(1, 1) == 5"]}
    model = Scripted(patch=in_turn(RIGHT, RIGHT, patch(edit("a - b", "5"))), tests=tests)
    repo = repository()
    output = solve(repo, model=model, settings={"profile": {"trusted_critic": False}})
    assert "a + b" in on_branch(repo, output) and model.count("tests") == 0


@given(st.lists(st.text("ab 1(", max_size=40), min_size=1, max_size=60), st.integers(100, 300))
def test_the_parts_of_a_file_fit_and_add_up_to_it(lines, room):
    text, line, parts = "\n".join(lines) + "\n", 1, []
    while line:
        shown, is_last = viewing.part_of("a.py", text, line, room)
        assert tokens_in(shown) <= room
        part, _, rest = shown.partition("\n")[2].partition("\n--- The rest")
        parts.append(part)
        line = 0 if is_last else int(re.search(r"line=(\d+)", rest)[1])
    assert "\n".join(parts) + "\n" == text


PAGES = {f"docs/{n}.md": f"Page {n}\n" * 40 for n in range(40)}
READS = [patch(f"read(path={path!r})") for path in PAGES]


@needs_sandbox
def test_a_worker_looks_until_it_is_ready_and_loses_no_attempt_by_it(solve):
    repo, wrong = repository({"calc.py": CALC, "test_calc.py": TESTS, **PAGES}), edit("a - b", "a")
    output = solve(repo, *READS[:20], patch(wrong), *READS[:5], RIGHT, settings={"workers": 1})
    calls = output["model"].asked("patch")
    assert output["status"] == "succeeded" and len(calls) == 27
    assert "read(path='…', line=" in calls[0].contents[0] and "Page 19" in calls[20].last


@needs_sandbox
def test_looking_ends_when_the_turns_are_spent_or_a_worker_repeats_itself(solve):
    repo = repository({"calc.py": CALC, "test_calc.py": TESTS, **PAGES})
    small = {"workers": 1, "profile": {"max_input_tokens": 1500}}
    output = solve(repo, *READS, settings=small)
    calls = output["model"].calls
    assert len(calls) == prompts.LOOKS + 1 and "your last look" in calls[-1].last
    assert "it only looked" in output["reason"] and max(map(prompt_tokens, calls)) < 1500
    *_, last = (calls := solve(repo, READS[0], settings=ONE)["model"].calls)
    assert len(calls) == 3 and "seen that above" in last.last


def test_a_read_from_a_line_gives_a_page_and_a_search_reads_only_so_many_files(
    workspace, monkeypatch
):
    own = workspace({"big.py": functions(3000), **PAGES})
    page = own.look("read(path='big.py', line=403)")
    assert page.startswith("--- big.py, from line 403\ndef f100(a):") and "The rest: read" in page
    assert tokens_in(page) <= viewing.unasked_tokens(own.window.profile)
    monkeypatch.setattr(viewing, "_MOST_SEARCHED", 3)
    found = own.look("search(text='Page')")
    assert "in the first 3 of the files" in found and found.count(".md:1:") == 3
