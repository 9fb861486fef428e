import pytest
from tasks import solution
from typer.testing import CliRunner

from tachava.cli.app import app


def tachava(folder, *arguments):
    return CliRunner().invoke(app, [*arguments, "--db", str(folder / "runs.db")])


def run(folder, text, *flags):
    (folder / "task.yaml").write_text(text)
    model = "sim:error=0.01,traps=0.01,malformed=0.01,seed=1"
    return tachava(folder, "run", "-f", str(folder / "task.yaml"), "--model", model, *flags)


def test_a_paused_game_resumes_and_exports_the_shortest_solution(tmp_path):
    flags = ("--run-id", "game", "--seed", "1", "--max-calls", "150")
    paused = run(tmp_path, "domain: hanoi\noptions: {disks: 8}", *flags)
    assert paused.exit_code == 3
    assert "Step 1/255: " in paused.stderr
    assert " left" in paused.stderr
    assert tachava(tmp_path, "resume", "game", "--max-calls", "9999").exit_code == 0
    assert tachava(tmp_path, "export", "game").stdout.splitlines() == list(solution(8))
    assert "255 verified" in tachava(tmp_path, "show", "game").stdout


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("options: {disks: 0}", "from 1 to 40"),
        ("options: {discs: 3}", "options: {disks: 10}"),
        ("options: {disks: 3}\ngoal: x", "its own"),
    ],
)
def test_a_bad_game_is_refused_with_its_file(tmp_path, rest, cause):
    result = run(tmp_path, f"domain: hanoi\n{rest}")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert "task.yaml" in result.stderr
