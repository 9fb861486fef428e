import os
from pathlib import Path

import loopback
import pytest

from tachava.cli import flags
from tachava.models import schemes

TASK = "Start with 0, add 10, multiply by 2, then subtract 5"
KEY = "AIza-made-up-key-0123456789"


def test_a_key_in_dotenv_selects_gemini_and_is_kept_nowhere(cli, server, write, tmp_path):
    del os.environ["TACHAVA_MODEL"]
    write(".env", f"\ufeffGEMINI_API_KEY={KEY}\r\n")
    done = cli("run", TASK)
    assert done.stdout == "15\n"
    assert "Step 4/4" in done.stderr
    assert {(seen.model, seen.key) for seen in server.requests} == {("gemini-3.5-flash-lite", KEY)}
    assert KEY not in done.stderr
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("runs.db*") if path.is_file())
    assert b"multiply by 2" in stored
    assert KEY.encode() not in stored


def test_dotenv_does_not_override_the_environment(cli, server, write):
    os.environ["GEMINI_API_KEY"] = KEY
    write(".env", "GEMINI_API_KEY=other\n")
    cli("ask", "2 + 2?", "--strategy", "single", "--high")
    assert [(seen.model, seen.key) for seen in server.requests] == [("gemini-3.8-flash", KEY)]


def test_with_no_key_the_embedded_model_is_announced(cli, server, monkeypatch):
    stand_in = os.environ.pop("TACHAVA_MODEL")
    built = []

    def local(spec, settings):
        built.append(spec)
        return schemes.build(stand_in, settings)

    monkeypatch.setitem(schemes.SCHEMES, "local", local)
    done = cli("run", TASK)
    assert "embedded model" in done.stderr
    assert "GEMINI_API_KEY" in done.stderr
    assert len(built) == 1


def test_json_is_the_documented_result(data, server):
    result = data("run", TASK, "--run-id", "first")
    usage = result.pop("usage")
    assert result == {
        "run_id": "first",
        "status": "succeeded",
        "reason": None,
        "result": {"value": 15},
        "step_count": 4,
        "rollbacks": 0,
        "assurance": {"verified": 0, "agreed": 4, "unchecked": 0},
        "flagged": 0,
        "decided_by": {"vote": 4},
        "quality": {},
        "expert_audit": {"rows": 0, "differed": 0},
        "assumptions": [],
        "channels": None,
        "shortened": [],
    }
    assert usage["calls"] == len(server.requests)
    assert usage["cost_usd"] > 0


def test_numbers_are_printed_in_full(cli, write):
    file = write("t.yaml", f"state: {10**30}\nsteps: [Add 0.1, Add 0.2]")
    assert f'{{"value": {10**30}.3}}' in cli("run", "-f", file, "--json").stdout


def test_flags_override_the_files_settings(data, write):
    file = write("t.json", {"steps": ["Add 1"], "settings": {"strategy": "vote", "margin": 5}})
    assert data("run", "-f", file)["usage"]["calls"] == 5
    assert data("run", "-f", file, "--margin", 2)["usage"]["calls"] == 2


def test_text_beside_a_file_is_the_task_for_its_steps(cli, server, write):
    assert cli("run", "Mind the ledger", "-f", write("s.txt", "Add 1\nAdd 2")).stdout == "3\n"
    assert "Mind the ledger" in server.requests[0].messages[-1]["content"]


def test_models_of_one_role_take_turns(cli, server):
    names = {"worker=": ["one", "two"], "": ["rest"]}
    models = [f"--model={r}{server.model('ollama', n)}" for r, ns in names.items() for n in ns]
    cli("run", TASK, *models)
    assert {s.model for s in server.requests if s.schema["title"] == "sample"} == {"one", "two"}
    assert {s.model for s in server.requests if s.schema["title"] == "review"} == {"rest"}


def test_a_local_models_path_is_stored_in_full(write, tmp_path):
    stored = flags.by_role([f"local:{write('m.gguf', '')}"])
    assert stored == {"default": [f"local:{tmp_path / 'm.gguf'}"]}


def test_a_failed_run_prints_no_result(cli, write):
    file = write("t.json", {"steps": ["Add 1"], "goal": "value == 2"})
    done = cli("run", "-f", file, "--strategy", "vote", code=1)
    assert done.stdout == ""
    assert "value == 2" in done.stderr


def test_a_long_run_does_not_print_every_step(cli, write):
    file = write("s.txt", "Add 1\n" * 210)
    done = cli("run", "-f", file, "--strategy", "single", "--actions-per-call", 32)
    assert done.stdout == "210\n"
    assert "Step 210/210" in done.stderr
    assert len(done.stderr.splitlines()) < 100


def test_a_retry_is_reported(cli, model):
    model.fault = lambda number, title: number == 1 and loopback.UNAVAILABLE
    assert "Warning: " in cli("run", TASK).stderr


def test_a_refused_key_leaves_a_run_that_can_be_resumed(cli, model):
    os.environ["GEMINI_API_KEY"] = KEY
    model.fault = lambda number, title: loopback.BAD_KEY
    done = cli("run", TASK, "--run-id", "r", code=2)
    assert "tachava resume r" in done.stderr
    assert KEY not in done.stderr
    assert KEY.encode() not in Path("runs.db").read_bytes()
    model.fault = lambda number, title: None
    assert cli("resume", "r").stdout == "15\n"


def test_ask_debates_by_default(data, server):
    answer = data("ask", "2 + 2?", "--choice", "4", "--choice", "5")
    assert (answer["answer"], answer["dissent"]) == ("4", [])
    assert not answer.keys() & {"messages", "header"}
    assert "critique" in {seen.schema["title"] for seen in server.requests}
    assert not Path("runs.db").exists()


@pytest.mark.parametrize(("strategy", "calls"), [(["vote", "--margin", 3], 3), (["single"], 1)])
def test_ask_can_vote_or_take_one_sample(cli, server, strategy, calls):
    assert cli("ask", "2 + 2?", "--strategy", *strategy).stdout == "4\n"
    assert [seen.schema["title"] for seen in server.requests] == ["sample"] * calls


def test_ask_fails_when_its_budget_is_spent(cli):
    done = cli("ask", "2 + 2?", "--max-calls", 1, code=1)
    assert done.stdout == ""
    assert "budget" in done.stderr


COMMENT = "# この手順は①から順番に実行してください。結果を確認します。\n"


def test_a_limit_on_steps_and_a_legacy_encoding_are_among_the_assumptions(data, tmp_path):
    (tmp_path / "s.txt").write_bytes((COMMENT + "Add 1\n" * 30).encode("cp932"))
    result = data("run", "-f", "s.txt", "--limit", 5)
    assert result["assumptions"] == [
        "s.txt is in the encoding cp932",
        f"Line 1 of s.txt is no step, and no model sees it: {COMMENT.strip()!r}",
        "Only 5 of 30 steps are done",
    ]


def test_the_encoding_stays_among_the_assumptions_when_a_plan_is_thrown_away(data, tmp_path):
    task = f"{COMMENT}task: Start with 1, add 2\ngoal: value == 4\n"
    (tmp_path / "t.yaml").write_bytes(task.encode("cp932"))
    result = data("run", "-f", "t.yaml", code=1)
    assert result["rollbacks"] and "t.yaml is in the encoding cp932" in result["assumptions"]
