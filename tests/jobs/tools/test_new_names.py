"""A name formed from given words is not made up. A guess at an id or an address is."""

import pytest
from scripted import Scripted

from tachava import create_solver
from tachava.jobs.tools.provenance import made_up

SIGNATURE = "write_file(path: str, text: str)  # Write a config or other output."


@pytest.mark.parametrize(
    ("given", "arguments"),
    [
        ("a new text file called greeting", {"path": "greeting.txt"}),
        ("a file called greeting.", {"filename": "./Greeting.markdown"}),
        ("Save the Meeting Notes", {"path": "meeting_notes.md"}),
        ("Save the meeting notes", {"path": "MeetingNotes.md"}),
        ("Save the meeting notes", {"path": "meetingnotes.md"}),
        ("Save John's résumé", {"file": "johns-resume.pdf"}),
        ("the report for March 2024, in Old Reports", {"path": "old_reports/2024-march.csv"}),
        ("Save the report for Q3", {"name": "q3_report.xlsx"}),
        ("Save the report for 2024", {"to": "report2024.csv"}),
        ("Save a receipt for A-17, not A-16", {"path": "receipt_A-17.pdf"}),
        ("Pack the logs", {"path": "logs.tar.gz"}),
        ("Convert report.csv to JSON", {"path": "report.json"}),
        ("Convert report.csv to Markdown", {"path": "report.md"}),
        ("Back up notes.txt", {"path": "notes.txt.bak"}),
        ("Make a table of sales by region", {"table": "region_sales"}),
        ("Start a branch for release 2.1", {"branch": "release-2.1"}),
    ],
)
def test_a_name_formed_from_given_words_is_not_made_up(given, arguments):
    assert made_up(arguments, [given], SIGNATURE) == []


@pytest.mark.parametrize(
    ("given", "arguments"),
    [
        ("Refund 18 on order A-17", {"order_id": "A-18"}),
        ("Refund a 18 dollar fee on A-17", {"order": "A-18"}),
        ("Refund 18 on order A-17", {"path": "A-18.pdf"}),
        ("Delete invoice_17.pdf, of 18 pages", {"path": "invoice_18.pdf"}),
        ("Refund A-1 7 times", {"order": "A-17"}),
        ("Refund A-170", {"order": "A-17"}),
        ("Close the account of John Smith", {"user_id": "john_smith"}),
        ("Move 40 to savings", {"account": "savings-40"}),
        ("Greet John", {"username": "john.doe"}),
        ("Write to Kim at example.com", {"to": "kim@example.com"}),
        ("Look at the example", {"host": "example.com"}),
        ("Get https://example.com and its report", {"url": "https://example.com/report.pdf"}),
        ("a file called greeting", {"path": "/home/kim/greeting.txt"}),
        ("a file called greeting", {"path": "greeting_final.txt"}),
        ("a file called greeting", {"path": "config.yaml"}),
        ("Delete report.csv", {"path": "report.txt"}),
    ],
)
def test_a_guess_at_an_id_an_address_or_a_path_is_challenged(given, arguments):
    (guess,) = arguments.values()
    assert made_up(arguments, [given], SIGNATURE) == [guess]


def test_a_names_words_may_come_from_the_task_and_a_result():
    assert not made_up({"path": "acme_summary.txt"}, ["Write a summary", "customer: Acme"], "")


@pytest.mark.parametrize(("path", "written"), [("greeting.txt", True), ("out/hi.txt", False)])
def test_the_solver_writes_a_new_file_unasked_only_under_a_given_name(path, written):
    files = {}

    def write_file(path: str, text: str) -> str:
        """Write a file."""
        files[path] = text
        return "written"

    model = Scripted(worker=f"write_file(path={path!r}, text='hello')")
    steps = ["Save hello in a new text file called greeting"]
    output = create_solver(model, tools=[write_file]).invoke({"steps": steps})
    assert (output["status"] == "succeeded") is written
    assert files == ({path: "hello"} if written else {})


def test_an_id_that_may_stand_in_an_attachment_is_not_challenged():
    def status(order_id: str) -> str:
        """Where an order is."""
        return "shipped"

    def worker(call):
        return "done('shipped')" if "-> 'shipped'" in call.last else "status(order_id='B-99')"

    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    asked = [("user", [{"type": "text", "text": "Where is this order?"}, image])]
    output = create_solver(Scripted(worker=worker), tools=[status]).invoke({"messages": asked})
    assert (output["result"]["answer"], output["assumptions"]) == ("shipped", [])
