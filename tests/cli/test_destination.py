"""Each command that writes a file keeps the user's files, and may replace its own."""

from pathlib import Path

import pytest

from tachava import InputError, Rows, create_solver

TASK = {"task": "Route it.", "outputs": {"team": ["billing", "tech"]}}


@pytest.fixture
def routed(cli, model, write):
    """The run `r` over the documents in `in`."""
    usual = model.reply

    def reply(title, asked, schema):
        rows = {key: {"team": "tech"} for key in schema["properties"] if key.startswith("row_")}
        return rows or usual(title, asked, schema)

    model.reply = reply
    Path("in").mkdir()
    write("in/a.txt", "The login page is broken")
    cli("run", "-f", write("task.json", {**TASK, "for_each": "in"}), "--run-id", "r")


def refused(cli, *command):
    before = Path(command[-1]).read_bytes()
    said = cli(*command, code=2).stderr
    assert Path(command[-1]).read_bytes() == before
    return " ".join(said.split())


def test_no_command_replaces_an_input_a_filled_sheet_or_a_file_of_the_users(routed, cli, write):
    cli("review", "r", "-o", "sheet.csv")
    with Path("sheet.csv").open("a") as file:
        file.write("1,a.txt,,tech,billing,\n")
    Path("link.csv").symlink_to("in/a.txt")
    causes = {"in/a.txt": "an input", "link.csv": "an input", "task.json": "an input"}
    causes |= {"sheet.csv": "changed since", write("mine.csv", "a,b\n"): "did not write it"}
    for name, cause in causes.items():
        assert cause in refused(cli, "export", "r", "--format", "csv", "-o", name)
        assert cause in refused(cli, "report", "r", "-o", name)
        if name.endswith(".csv"):
            assert cause in refused(cli, "review", "r", "-o", name)


def test_each_command_writes_again_over_its_own_file(routed, cli):
    for command in ("export out.csv", "export out.xlsx", "review sheet.xlsx", "report out.html"):
        verb, name = command.split()
        cli(verb, "r", "-o", name)
        cli(verb, "r", "-o", name)
    Path("out.html").rename("moved.html")
    assert "moved.earlier.html" in cli("report", "r", "-o", "moved.html").stderr
    assert "earlier review sheet" in refused(cli, "export", "r", "-o", "sheet.xlsx")


def test_a_step_list_is_an_input(cli, write):
    cli("run", "-f", write("steps.txt", "Start with 1\n"), "--run-id", "first")
    assert "an input" in refused(cli, "export", "first", "--format", "actions", "-o", "steps.txt")


@pytest.mark.parametrize("taken", ["better.json", "better.json.replies"])
def test_improve_needs_a_new_file_for_the_task_and_for_its_replies(cli, write, taken):
    write("rows.csv", "text,right\nHello,tech\n")
    write("task.json", {**TASK, "for_each": "rows.csv", "labels": {"team": "right"}})
    write(taken, "my work")
    assert "it exists" in cli("improve", "-f", "task.json", "-o", "better.json", code=2).stderr
    assert Path(taken).read_text() == "my work"


def test_finetune_leaves_a_folder_with_the_users_checkpoints_alone(cli, write):
    Path("model/checkpoints-best").mkdir(parents=True)
    chat = [{"role": "user", "content": "Add 1"}, {"role": "assistant", "content": "{}"}]
    steps = write("steps.jsonl", {"messages": chat, "verified": True})
    assert "is in use" in cli("finetune", steps, "-o", "model", code=2).stderr


def test_save_as_may_not_name_an_input_through_a_linked_folder(write):
    Path("linked").symlink_to(".")
    with pytest.raises(InputError, match="an input"):
        Rows(write("rows.csv", "text\nHello\n"), outputs={"n": int}, save_as="linked/rows.csv")


def test_a_checked_file_that_was_edited_meanwhile_is_kept_beside_the_new_one(routed, server):
    rows = Rows("in", outputs=TASK["outputs"], save_as="out.csv")
    solver = create_solver(server.model("gemini"), domain=rows)
    solver.invoke({"task": "Route it."})
    Path("out.csv").write_text("my notes")
    assert solver.invoke({"task": "Route it."})["status"] == "succeeded"
    assert Path("out.csv").read_text() == "my notes"
    assert "tech" in Path("out.new.csv").read_text()
