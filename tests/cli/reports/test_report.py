"""The report: the arithmetic of its series, where it is written, and how a browser shows it."""

import html
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from langgraph.store.memory import InMemoryStore
from playwright.sync_api import sync_playwright
from scripted import Scripted, asking, choosing, in_turn, objecting, reading, says
from typer.testing import CliRunner

from tachava.cli.app import app
from tachava.cli.reports import page as page_module
from tachava.cli.reports.charts import cumulative
from tachava.cli.reports.page import shown_debates
from tachava.cli.reports.stored import StoredRun
from tachava.cli.reports.timeline import MOST_BINS, Recovery, bin_width, timeline
from tachava.jobs.planning.hanoi import Hanoi
from tachava.models import schemes
from tachava.storage import catalog
from tachava.storage.connect import open_database
from tachava.storage.journal import Journal
from tachava.storage.records import StepRecord

pytestmark = pytest.mark.xdist_group("report")

EXAMPLES = Path(__file__).parents[3] / "examples"
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
MARKUP = (
    "</pre></code></title></style><script>document.title='x'</script>\"'><img src=planted.png>"
    "`<i class=planted>`{{ 7 * 191 }}<!--"
)
HOSTILE = f"{MARKUP} \x1b[31m \u202eevil {'W' * 400}"


def stored(segments=(), log=()):
    """A run from its segments, each as rows and a spend, and its log, both oldest first."""
    journal, head, last, count = Journal(InMemoryStore(), "r"), None, None, 0
    for rows, spent in segments:
        rows = [row if isinstance(row, str) else row.to_row() for row in rows]
        head = journal.add({"prev": head, "first": count, "rows": rows, "spent": spent})
        count += len(rows)
    for entry in log:
        last = journal.add({**entry, "prev": last})
    return StoredRun(journal, {"head": head, "step_count": count, "memory": {"log": last}})


def voted(mine, rival=0, **more):
    return StepRecord("a", **{"decided_by": "vote", "votes": {"a": mine, "b": rival}, **more})


def ruled(step, kind="step", **ruling):
    ruling = {"action": "a", "standing": "a", "agreed": True, "reason": "won", **ruling}
    return {"kind": kind, "step": step - 1, "situation": "", "votes": {}, "ruling": ruling}


@pytest.mark.parametrize(
    ("steps", "width"), [(0, 1), (150, 1), (151, 2), (4095, 50), (1_048_575, 10_000)]
)
def test_bins_are_round_and_few(steps, width):
    assert bin_width(steps) == width and steps <= width * MOST_BINS


def test_each_step_is_counted_once_in_its_own_bin_wherever_segments_end():
    rows = ["a"] * 301
    rows[4], rows[5], rows[9] = voted(3), voted(4, 1), voted(1, 3, decided_by="debate")
    rows[7], rows[300] = StepRecord("a", by_user=True), voted(2, 2, problem="no quorum")
    line = timeline(stored((part, None) for part in (rows[:3], rows[3:8], [], rows[8:])))
    assert (line.span, line.width) == (301, 5)
    assert line.steps == {**dict.fromkeys(range(60), 5), 60: 1}
    assert line.deciders.pop("light") == {0: 4, 1: 2, **dict.fromkeys(range(2, 60), 5)}
    assert line.deciders == {"vote": {0: 1, 1: 1}, "debate": {1: 1}, "user": {1: 1}}
    assert line.flagged == {60: 1}
    margins = {place: (at.least, at.mean) for place, at in line.margins.items()}
    assert margins == {0: (3, 3), 1: (-2, 0.5)}
    assert not line.entropy


def test_an_entropy_of_zero_is_a_value():
    rows = [StepRecord("a", entropy=1.0), StepRecord("a", entropy=0.0), *["a"] * 198]
    (bits,) = timeline(stored([(rows, None)])).entropy.values()
    assert (bits.least, bits.mean, bits.most) == (0, 0.5, 1)


def test_a_rollback_takes_its_repairs_reason_and_may_lie_beyond_the_result():
    log = [
        {"kind": "repair", "step": 2, "why": "first"},
        {"kind": "repair", "step": 9, "why": "second"},
        ruled(10, "dispute"),
        {"kind": "rollback", "step": 9, "to": 6},
        {"kind": "rollback", "step": 7, "to": 3},
        {"kind": "rollback", "step": 3, "to": 3},
    ]
    line = timeline(stored([(["a"] * 3, None)], log))
    assert line.recoveries == [
        Recovery(2, None, "first"),
        Recovery(9, 6, "second"),
        Recovery(7, 3, None),
    ]
    assert (line.span, line.undone, line.rollbacks) == (9, 7, {6: 1, 3: 1})


@pytest.mark.parametrize(
    ("usd", "amounts"), [(0.9, [0.2, 0.5, 0.9]), (0.0, [7, 40, 45]), (None, [7, 40, 45])]
)
def test_cost_ends_at_the_total_and_is_in_calls_where_dollars_say_nothing(usd, amounts):
    line = timeline(stored([(["a"], (3, 0.1)), (["a"], (7, 0.2)), (["a"] * 198, (40, 0.5))]))
    points = cumulative(line, {"calls": 45, "cost_usd": usd})
    assert points == [(0, 0), *zip((2, 200, 200), amounts, strict=True)]


def test_the_budget_goes_to_doubted_steps_then_to_overrulings_then_to_dissent():
    log = [ruled(1), ruled(2, dissent=["No."]), ruled(3, standing="b"), ruled(4), ruled(5)]

    def kept(budget, render=lambda held: "é" * 5):
        found = shown_debates(stored(log=log), Hanoi(3), {4}, (), render, budget)
        groups = (found.doubted, found.contested, found.others)
        return [[held["step"] for held in group] for group in groups], found.left_out

    assert kept(9) == ([[], [], []], 5)
    assert kept(10) == ([[4], [], []], 4)
    assert kept(29) == ([[4], [3], []], 3)
    assert kept(40) == ([[4], [2, 3], [1]], 1)
    assert kept(50, lambda held: "x" * (99 if held["step"] == 4 else 1)) == (
        [[], [2, 3], [1, 5]],
        1,
    )


def cli(*arguments, code=0):
    words = [*map(str, arguments), "--db", "runs.db"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


@pytest.fixture
def run(monkeypatch):
    """Makes the run `r` of a task or of files, on a scripted model or with a simulated one."""

    def run(task, model="sim:error=0", *flags, code=0):
        if isinstance(model, Scripted):
            monkeypatch.setitem(schemes.SCHEMES, "scripted", lambda *_, given=model: given)
            model = "scripted:model"
        if isinstance(task, dict):
            Path("task.json").write_text(json.dumps(task))
        files = ["task.json"] if isinstance(task, dict) else [EXAMPLES / name for name in task]
        given = [word for file in files for word in ("-f", file)]
        cli("run", *given, "--model", model, "--run-id", "r", "--seed", 1, *flags, code=code)

    return run


def report():
    cli("report", "r")
    return Path("r.html").read_text(encoding="utf-8")


def words(page):
    return " ".join(
        html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", "", page, flags=re.S)).split()
    )


def test_the_page_goes_to_a_file_named_after_the_run_and_is_the_same_each_time(run):
    run({"steps": ["Start with 0", "Add 10", "Multiply by 2", "Subtract 5"]})
    done = cli("report", "r")
    assert done.stdout == "" and str(Path("r.html").resolve()) in done.stderr
    page = Path("r.html").read_text(encoding="utf-8")
    assert "Succeeded All 4 steps rest on the models' agreement" in words(page)
    assert "Result 15" in words(page) and "Model calls so far" in page
    assert "Belief entropy" not in page and "#abcd" not in page
    cli("report", "r", "-o", "again.html")
    assert Path("again.html").read_text(encoding="utf-8") == page


def test_a_bad_path_is_refused_and_no_database_is_overwritten(run):
    run({"steps": ["Add 1"]})
    os.symlink("runs.db", "link.html")
    shutil.copy("runs.db", "other.db")
    os.mkfifo("pipe")
    faults = {
        **dict.fromkeys(("runs.db", "runs.db-wal", "link.html", "other.db"), "a database"),
        **dict.fromkeys((".", "new/"), "it is a folder"),
        "missing/r.html": "there is no folder",
        "pipe": "not a regular file",
        "x" * 300: "too long",
        " ": "needs the path",
    }
    for path, fault in faults.items():
        assert fault in cli("report", "r", "-o", path, code=2).stderr
    assert Path("runs.db").read_bytes() == Path("other.db").read_bytes()


def test_a_failed_write_leaves_the_earlier_page_and_nothing_else(run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    run({"steps": ["Add 1"]})
    os.mkdir("out")
    cli("report", "r", "-o", "out/r.html")
    earlier = Path("out/r.html").read_text()
    monkeypatch.setattr("tachava.files.export.os.replace", full)
    assert "No space left" in cli("report", "r", "-o", "out/r.html", code=2).stderr
    assert {file.name: file.read_text() for file in Path("out").iterdir()} == {"r.html": earlier}


def test_without_the_extra_the_command_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, page_module.__name__)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert 'pip install ".[report]"' in cli("report", "r", code=2).stderr


def test_a_run_that_has_not_begun_has_a_page_and_its_title_is_spelt_out(run):
    run({"steps": ["Add 1"]})
    with open_database(Path("runs.db").resolve()) as database:
        entry = catalog.CatalogEntry(
            **{**vars(catalog.find(database, "r")), "title": "a\ud800\x00b"}
        )
        catalog.register(database, entry, {"task": "", "steps": []})
        database.saver.delete_thread("r")
    page = report()
    assert "Interrupted It has no result, and no step stands." in words(page)
    assert "<h1>a\\ud800\\u0000b</h1>" in page and "<svg" not in page


def test_a_failed_run_gives_its_reason_and_what_went_wrong(run):
    run({"steps": ["Add 1", "Add 2"], "goal": "value == 4"}, code=1)
    text = words(report())
    assert "Failed It has no result" in text and "State 3" in text
    assert re.search(r"Reason.*value == 4.* What went wrong ?After step 2 .*value == 4", text)


def test_flagged_rows_come_first_with_their_problem(run):
    Path("rows.csv").write_text("n\n1\n2\n3\n")
    job = {"task": "Do `total = total + row['n']`", "for_each": "rows.csv", "state": {"total": 0}}
    run({**job, "invariants": ["total != 3"], "on_unresolved": "flag"}, code=1)
    text = words(report())
    assert "1 of 3 rows was flagged, and has no answer." in text
    assert re.search(r"Least certain steps first Step 2 .*total != 3.* flagged Step", text)


def test_a_paused_run_shows_the_call_that_waits(run, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "stock_tools", raising=False)
    shutil.copy(EXAMPLES / "stock_tools.py", ".")
    tools = yaml.safe_load((EXAMPLES / "stock.yaml").read_text())["tools"]
    steps = ["h = reserve('bolts', 12)", "ship(h['id'])"]
    run({"steps": steps, "tools": tools}, Scripted(), code=3)
    text = words(report())
    assert "Paused" in text and re.search(r"Call ?ship\(hold_id=1\)", text)
    assert "Read the debate on step 2" in text and "not in the result" in text


def test_a_hidden_state_gets_a_chart_of_entropy(run):
    run(["doors.pomdp"], Scripted(worker="listen"), "--limit", 6)
    assert re.search(r'<section id="entropy">(?:(?!</section>).)*<svg', report(), re.S)


def test_a_pddl_run_shows_its_actions(run):
    model = Scripted(worker="(board van north)")
    run(
        ["ferry-domain.pddl", "ferry-problem.pddl"],
        model,
        "--strategy",
        "single",
        "--limit",
        1,
        code=1,
    )
    assert "Step 1 (board van north)" in words(report())


def test_the_page_counts_the_debates_that_it_leaves_out(run, monkeypatch):
    monkeypatch.setattr(page_module, "DEBATE_BYTES", 5000)
    run({"steps": [f"Add {n}" for n in range(1, 9)]}, Scripted(), "--strategy", "debate")
    page = report()
    held = re.findall(r'id="(debate-\w+)"', page)
    assert 0 < len(held) < 8 and sorted(re.findall(r'<a href="#(.*?)"', page)) == sorted(held)
    assert f"{8 - len(held)} of 8 debates are left out" in words(page)
    assert "tachava show r --step N" in page


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed, so the page is not tried in a browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """Shows the report offline at a phone's width. It may make no request, and log no error."""
    context = browser.new_context(viewport={"width": 375, "height": 700}, offline=True)
    context.set_default_timeout(10_000)
    tab, requests, messages = context.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: messages.append(message.text))
    address = Path("r.html").resolve().as_uri()

    def show():
        report()
        tab.goto(address)
        return tab

    yield show
    context.close()
    assert (requests, messages) == ([address], [])


def overflow(tab):
    """With everything unfolded. The page's own scrolling areas must fit as well."""
    return tab.evaluate("""() => {
        document.querySelectorAll("details").forEach(fold => fold.open = true);
        const areas = [document.documentElement, ...document.querySelectorAll("pre, .turn, dd")];
        return Math.max(...areas.map(area => area.scrollWidth - area.clientWidth));
    }""")


def test_charts_fit_a_phone_and_follow_the_colour_scheme(run, tab):
    run({"domain": "hanoi", "options": {"disks": 8}}, "sim:error=0.05,traps=0.02,seed=2")
    tab = tab()
    assert "rollbacks" in tab.locator("#timeline svg:visible").text_content()
    assert tab.locator("svg:visible").count() == 3 and overflow(tab) == 0
    labels = [label.bounding_box() for label in tab.locator("svg:visible text").all()]
    assert all(box["height"] >= 11 and 0 <= box["x"] <= 375 - box["width"] for box in labels)

    def colours(scheme):
        tab.emulate_media(color_scheme=scheme)
        return tab.evaluate("""() => [
            ["body", "backgroundColor"], ["body", "color"],
            ["svg text", "fill"], ["svg [style*='--vote']", "fill"],
        ].map(([part, name]) => getComputedStyle(document.querySelector(part))[name])""")

    assert all(light != dark for light, dark in zip(colours("light"), colours("dark"), strict=True))
    tab.set_viewport_size({"width": 1200, "height": 800})
    assert tab.locator(".wide svg:visible").count() == 3 == tab.locator("svg:visible").count()


def test_a_doubtful_steps_link_opens_its_debate_as_a_conversation(run, tab):
    model = Scripted(
        worker=reading({"Add 2": "value = value + 3"}),
        critique=objecting("+ 3", "The step says 2.", alternative="value = value + 2"),
        interrogation=in_turn(asking("W1", text="Why 3?"), asking()),
        ruling=choosing("value = value + 2"),
    )
    run({"steps": ["Add 1", {"do": "Add 2", "critical": True}]}, model)
    tab = tab()
    assert "overruled" in tab.inner_text("#debates") and not tab.is_visible(".talk")
    assert "not in the result" not in tab.inner_text("#debates")
    assert "debate 0-3" in tab.inner_text("#steps")
    tab.get_by_text("Read the debate").click()
    said = " ".join(tab.inner_text(".talk:target").split())
    assert re.search(r"Worker 1 .*The step says 2\..*Why 3\?.*Ruling value = value \+ 2", said)


def test_a_rule_is_shown_with_its_evidence_and_its_steps(run, tab):
    steps = [f"Add {n} <i>{'W' * 90}</i>" for n in range(300)]
    run({"steps": steps, "goal": "value == 44850"}, Scripted(worker=adding))
    tab, shown = tab(), cli("show", "r").stdout
    for text in (shown, tab.inner_text("#rules")):
        assert "value += \u27e81\u27e9" in text and "It matched 3 decisions" in text
        assert "It decided 297 steps, from step 4 to step 300." in text
    assert overflow(tab) == 0 and tab.locator("i").count() == 0
    assert "It follows from rule 1" in cli("show", "r", "--step", 200).stdout
    assert "It follows from" not in cli("show", "r", "--step", 2).stdout


def adding(call):
    return [f"value += {step.split()[1]}" for step in call.steps]


def test_hostile_text_stays_text_and_makes_no_element(run, tab):
    action = f"value = {HOSTILE!r}"
    model = Scripted(
        worker=lambda call: says(call, action, reasoning=HOSTILE, assumptions=[HOSTILE]),
        critique=objecting(flaw=HOSTILE, alternative="value = 2"),
        interrogation=asking("W1", text=HOSTILE),
        ruling=choosing(action),
    )
    steps = [{"do": HOSTILE, "critical": True}]
    run({"task": HOSTILE, "steps": steps, "goal": f"value != {MARKUP!r}"}, model)
    tab = tab()
    assert overflow(tab) == 0 and tab.title() == "r: succeeded · tachava"
    assert tab.locator("script, img, i, .planted").count() == 0
    for part in ("header", "#result", "#steps", "#goals", ".proposal", ".objection", ".question"):
        assert "<script>document.title=" in tab.locator(part).first.inner_text(), part
    text = tab.inner_text("body")
    assert "\\u001b[31m \\u202eevil" in text and not re.search("[\x1b\u202e]|1337", text)
    assert "planted" not in "".join(tab.locator("svg").all_text_contents())
    policy = tab.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none';") and "script" not in policy


def test_hostile_labels_and_answers_stay_text_and_fit_a_phone(routed, tab, monkeypatch):
    monkeypatch.setenv("TACHAVA_DB", "runs.db")
    label = f"{MARKUP} {'W' * 400}"
    rows = [("one", [MARKUP] * 4, label), ("two", "xxyy", "y")]
    routed(rows, outputs={"team": ["x", "y", MARKUP, label]})
    tab = tab()
    assert overflow(tab) == 0 and tab.locator("script, img, i, .planted").count() == 0
    assert tab.inner_text(".confusions").count("<script>document.title=") == 2
