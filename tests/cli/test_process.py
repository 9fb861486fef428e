import os
import random
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import loopback
import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")

STEPS = "\n".join(f"Add {n}" for n in range(1, 7))


def hang_from(model, first):
    """Returns an event that is set when a request hangs."""
    reached = threading.Event()

    def fault(number, title):
        if number >= first:
            reached.set()
            return loopback.HANG

    model.fault = fault
    return reached


@pytest.mark.parametrize(
    ("flag", "printed", "heavy"),
    [
        ("--help", "rollback", ["langgraph", "langchain", "pydantic"]),
        ("--version", "tachava ", ["langgraph", "langchain"]),  # Typer reads a flag with pydantic
    ],
)
def test_help_and_version_import_nothing_heavy(flag, printed, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "tachava", flag]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert printed in done.stdout
    assert not [name for name in heavy if name in done.stderr]


@posix
def test_a_run_survives_kills_and_interrupts(cli, data, spawn, server, model, write):
    arguments = ["run", "-f", write("s.txt", STEPS), "--strategy", "debate", "--seed", 3]
    whole = data(*arguments)
    calls = whole["usage"]["calls"]
    arguments += ["--run-id", "r"]
    moments = random.Random(5)
    endings = [(signal.SIGKILL, -9), (signal.SIGINT, 130)] * 2
    for sent, code in endings:
        reached = hang_from(model, len(server.requests) + moments.randint(2, calls // 4))
        process = spawn(*arguments)
        assert reached.wait(120)
        assert data("show", "r")["status"] == "running"
        process.send_signal(sent)
        _, said = process.communicate(timeout=60)
        assert process.returncode == code
        assert "Traceback" not in said
        assert ("Go on with: tachava resume r" in said) == (code == 130)
        assert data("show", "r")["status"] == "interrupted"
        arguments = ["resume", "r"]
    model.fault = lambda number, title: None
    resumed = data("resume", "r")
    assert (resumed["result"], resumed["assurance"]) == (whole["result"], whole["assurance"])
    # Each stop repeats at most the debate that it cut short.
    assert len(server.requests) - 2 * calls <= len(endings) * calls // 6


def test_a_second_process_may_have_another_run_but_not_the_same(cli, spawn, model):
    reached = hang_from(model, 1)
    spawn("run", "Add 1", "--run-id", "r", "--strategy", "single")
    assert reached.wait(120)
    model.fault = lambda number, title: None
    assert "another process" in cli("resume", "r", code=2).stderr
    assert "another process" in cli("rollback", "r", "--to-step", 0, code=2).stderr
    assert cli("run", "Add 2").stdout == "2\n"


@posix
def test_a_terminal_gets_a_bar_and_a_closed_pipe_no_traceback(spawn):
    os.environ["TERM"] = "xterm"
    ours, theirs = os.openpty()
    process = spawn("run", "Run value = '[/bold]'", stderr=theirs)
    os.close(theirs)
    process.stdout.close()
    process.stdout = None
    screen = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
    assert process.wait(60) == 0
    assert all(part in screen for part in (b"[/bold]", b"worker 1", b"0 rollbacks", b"\x1b[?25h"))
    assert b"Traceback" not in screen
    assert b"BrokenPipe" not in screen


@pytest.mark.parametrize(("command", "closed"), [("show", 1), ("export", 1), ("show", 2)])
def test_a_closed_stream_is_no_error(cli, spawn, command, closed):
    cli("run", "Add 1", "--run-id", "r")
    process = spawn(command, "r", preexec_fn=lambda: os.close(closed))
    assert (process.communicate()[1], process.returncode) == ("", 0)


def test_ctrl_c_ends_the_program_whichever_thread_the_signal_comes_to():
    program = """
import signal, threading
from tachava.cli.process import exiting_on_interrupt
with exiting_on_interrupt("Stopped."):
    threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGINT)).start()
    threading.Event().wait()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=30)
    assert (done.returncode, done.stderr) == (130, b"Stopped.\n")
