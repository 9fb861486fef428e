"""A scan goes to the models as an image, and nothing decides it by its file's name."""

import base64
import json
import re
from pathlib import Path

import pytest
from extracting import extract
from langgraph.store.memory import InMemoryStore
from loopback import Loopback
from making import column, drawn_pdf, saved, scan
from panels import TEAMS, answering
from PIL import Image
from public_data import DATA, needs_data
from scripted import QUIET, choosing, objecting

RECEIPTS = [DATA / "receipts" / f"00{number}.jpg" for number in (0, 2, 4, 6)]
TOTAL = {"total": {"type": "int", "from_text": True}}
IMAGES_IN = {
    "gemini": lambda body: [
        base64.urlsafe_b64decode(part["inlineData"]["data"])
        for part in body["contents"][-1]["parts"]
        if "inlineData" in part
    ],
    "openai": lambda body: [
        base64.b64decode(part["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))
        for part in body["messages"][-1]["content"]
        if part["type"] == "image_url"
    ],
    "anthropic": lambda body: [
        base64.b64decode(part["source"]["data"])
        for part in body["messages"][-1]["content"]
        if part["type"] == "image"
    ],
}


def folder(files):
    for name, content in files.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(content)
    return Path("in")


def square(shade):
    return saved(Image.new("L", (20, 20), shade), "PNG")


@pytest.fixture(params=["made", pytest.param("receipts", marks=needs_data)])
def scans(request):
    if request.param == "made":
        return {"a.jpg": saved(scan(), "JPEG")}
    return {path.name: path.read_bytes() for path in RECEIPTS}


def billing(messages, schema):
    return QUIET.get(schema["title"]) or {"row_1": {"team": "billing"}}


@pytest.mark.parametrize("wire", IMAGES_IN)
def test_each_call_has_the_scan_of_its_own_row(wire, scans):
    with Loopback(billing) as server:
        found = extract(server.model(wire), folder(scans), TEAMS)
    assert [row["assurance"] for row in found.rows] == ["agreed"] * len(scans)
    seen = set()
    for request in server.requests:
        (name,) = {*re.findall(r"\w+\.jpg", json.dumps(request.messages))}
        assert IMAGES_IN[wire](request.body) == [scans[name]]
        seen.add((name, request.schema["title"]))
    assert seen == {(name, title) for name in scans for title in ("sample", "review")}


@pytest.mark.parametrize("wire", IMAGES_IN)
def test_with_a_model_that_takes_no_images_a_scan_is_flagged_before_any_call(wire, scans):
    settings = {"profile": {"image_inputs": False}}
    with Loopback(billing) as server:
        found = extract(server.model(wire), folder(scans), TEAMS, settings)
    assert len(found.rows) == found.output["flagged"] == len(scans) and not server.requests
    assert all("takes no images" in row["problem"] for row in found.rows)


def test_a_value_is_not_traced_to_the_line_that_stands_for_its_image():
    files = folder({"a.pdf": drawn_pdf(column(["Cover"]), [scan()])})
    found = extract(answering({"total": 2}), files, TOTAL)
    assert found.values == {"total": 2} and found.assurances == {"total": "unchecked"}
    assert not found.details["total"].get("source")


def test_an_objection_may_quote_a_scan():
    right = "team = 'billing'"
    doubt = objecting("tech", quote="Invoice overdue", alternative=right)
    model = answering("tech", review=doubt, critique=doubt, ruling=choosing(right))
    found = extract(model, folder({"a.png": square(0)}), TEAMS)
    assert found.values == {"team": "billing"}
    assert model.count("ruling") and all(len(call.media) == 1 for call in model.calls)


def test_another_scan_under_the_same_name_is_decided_anew():
    store, model = InMemoryStore(), answering("tech")
    model.model_name = "one"
    for shade, decider in [(0, "vote"), (0, "memory"), (9, "vote")]:
        found = extract(model, folder({"a.png": square(shade)}), TEAMS, store=store)
        assert found.row["decided_by"] == decider


def test_the_pages_of_a_long_scan_are_sent_in_groups():
    pages = [Image.new("L", (20, 20), shade) for shade in range(25)]
    content = saved(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    found = extract(model := answering("tech"), folder({"a.tif": content}), TEAMS)
    assert found.values == {"team": "tech"}
    assert {len(call.media) for call in model.calls} == {20, 5}
    assert len({block["base64"] for call in model.calls for block in call.media}) == 25


def test_the_student_takes_no_scan_however_telling_its_name():
    files = {f"{('billing', 'tech')[n % 2]}/{n}.png": square(0) for n in range(600)}
    model = answering(lambda row: row["file"].partition("/")[0])
    settings = {"max_disagreement": 0.1, "checks": "none", "margin": 2}
    found = extract(model, folder(files), {"team": ["billing", "tech"]}, settings)
    assert found.output["decided_by"] == {"vote": 600}
