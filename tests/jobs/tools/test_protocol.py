"""What MCP allows in results and schemas, from a real server."""

import sys
from pathlib import Path
from typing import Annotated

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool, tool
from scripted import Scripted

from tachava import Illegal
from tachava.jobs.tools.toolbox.tool import Tool

LIBRARY = {
    "command": sys.executable,
    "args": [str(Path(__file__).with_name("mcp_library.py"))],
    "env": {"FASTMCP_CHECK_FOR_UPDATES": "off"},
}
LINK = "[link: file:///a.pdf | Annual report | application/pdf]"


def test_resources_and_links_are_kept(run):
    wanted = {
        "['said', 'text']": "Found it.\nZoë owes 12.",
        "['json']": {"owes": 12},
        "['link']": LINK,
        "['blob']": "[resource, not shown: file:///b.zip | application/zip]",
        "['image']": "[image, not shown: image/png]",
        "['said', 'text', 'link'], {'n': 2}": {"n": 2, "resources": ["Zoë owes 12.", LINK]},
        "['link'], {'result': [1]}": {"result": [1], "resources": [LINK]},
        "['link'], {'at': 'file:///a.pdf'}": {"at": "file:///a.pdf"},
    }
    steps = [f"r{number} = fetch({given})" for number, given in enumerate(wanted)]
    job = run(steps, tools=[], mcp={"library": LIBRARY})
    assert list(job.output["result"].values()) == list(wanted.values())
    assert job.output["shortened"] == [
        f"the {k} that fetch returned" for k in ("resource", "image")
    ]


BYTES = "QUJD" * 300
IMAGES = [
    {"type": "image", "base64": BYTES, "mime_type": "image/png"},
    {"type": "image", "source_type": "base64", "data": BYTES, "mime_type": "image/png"},
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{BYTES}"}},
    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BYTES}},
]


def test_an_image_from_a_python_tool_is_named_and_listed(run):
    def photo(n: int) -> list:
        """Take a photo."""
        return [{"type": "text", "text": "Here."}, IMAGES[n]]

    def message(call_id: Annotated[str, InjectedToolCallId]) -> ToolMessage:
        """Take a photo."""
        return ToolMessage(photo(0), tool_call_id=call_id)

    tools = [photo, tool("block")(photo), tool(message)]
    steps = [*(f"r{n} = block(n={n})" for n in range(4)), "a = photo(n=0)", "b = message()"]
    job = run(steps, tools=tools)
    assert [*job.output["result"].values()] == ["Here.\n[image, not shown: image/png]"] * 6
    listed = [f"the image that {name} returned" for name in ("block", "photo", "message")]
    assert job.output["shortened"] == listed
    assert not any("QUJD" in call.text for call in job.model.calls)


def test_data_that_only_resembles_a_block_is_kept(run):
    files = [{"type": "file", "name": "a"}, {"type": "image", "source": "b"}, {"type": "document"}]
    listing = StructuredTool.from_function(lambda: files, name="listing", description="List.")
    job = run(["r = listing()"], tools=[listing])
    assert (job.output["result"]["r"], job.output["shortened"]) == (files, [])


def test_critics_read_what_done_gives_as_a_phrase(run):
    def ping() -> str:
        """Ping."""
        return "pong"

    model = Scripted(worker=lambda call: "done(1)" if "'pong'" in call.last else "ping()")
    run("Ping", model, tools=[ping])
    assert "gives the end of the job" in model.asked("critique")[-1].last


def test_a_link_that_comes_through_langchains_adapter_is_kept(run):
    blocks = [{"type": "text", "text": "Found it."}, {"type": "file", "url": "file:///a.pdf"}]
    fetch = StructuredTool.from_function(
        lambda: blocks, name="fetch", description="Fetch.", metadata={"mcp": {"tool": {}}}
    )
    job = run(["r = fetch()"], tools=[fetch])
    assert job.output["result"]["r"] == "Found it.\n[link: file:///a.pdf]"


def test_a_unicode_class_is_checked_in_arguments_and_loses_no_result(run):
    def worker(call):
        return "r = enrol(name='Zoë')" if "does not match" in call.last else "enrol(name='Zoë!')"

    job = run(["Enrol Zoë"], Scripted(worker=worker), tools=[], mcp={"library": LIBRARY})
    assert (job.status, job.output["result"]) == ("succeeded", {"r": {"name": "Zoë"}})


def test_arguments_are_written_in_python_and_sent_as_the_server_names_them(run):
    spelt = ["start_date", "from_", "top", "filter_name", "arg_2fa", "a_b_", "a_b", "größe"]
    own = ["start-date", "from", "$top", "filter[name]", "2fa", "a.b", "a_b", "größe"]
    call = f"loans({', '.join(f'{name}={number}' for number, name in enumerate(spelt))})"
    policy = {"loans": {"approve": True, "require": "start_date < from_"}}
    steps = [f"a = {call}", "b = loans(**{'start-date': 1, 'from': 2})"]
    job = run(steps, tools=[], mcp={"library": LIBRARY}, policy=policy)
    assert job.request["call"] == call
    assert "loans(start_date: int, from_: int = ..., top: int" in job.model.calls[0].text
    result = job.resume("approve").resume("approve").output["result"]
    assert result["a"]["got"] == {name: number for number, name in enumerate(own)}
    assert result["b"]["got"] == {"start-date": 1, "from": 2}


def bind(schema, **arguments):
    return Tool("f", "", schema, print).bind((), arguments).arguments


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({}, "'start_date' is a required property"),
        ({"start_date": "x"}, "start_date: 'x' is not of type"),
        ({"start_date": 1, "start-date": 1}, "start_date is given twice"),
    ],
)
def test_a_refusal_names_an_argument_as_the_prompt_does(arguments, why):
    schema = {"properties": {"start-date": {"type": "integer"}}, "required": ["start-date"]}
    with pytest.raises(Illegal, match=why):
        bind(schema, **arguments)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": r"^(?<year>\d{4})$"}, "2024", "24"),
        ({"pattern": "^[[:alpha:]]+$"}, "abc", "a1"),
        ({"pattern": r"^(?!x)\w+$"}, "ab", "xb"),
        ({"items": {"anyOf": [{"pattern": r"^\p{Lu}"}, {"type": "null"}]}}, ["Éa", None], ["éa"]),
        ({"propertyNames": {"pattern": r"^\p{L}+$"}}, {"é": 1}, {"1": 1}),
    ],
)
def test_a_pattern_is_checked_by_an_engine_that_knows_it(schema, good, bad):
    assert bind({"properties": {"x": schema}}, x=good) == {"x": good}
    with pytest.raises(Illegal):
        bind({"properties": {"x": schema}}, x=bad)


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        ({"pattern": r"^(?=\p{L})."}, "1"),
        ({"not": {"pattern": "("}}, "a"),
        ({"patternProperties": {r"\p{L}": {}}, "additionalProperties": False}, {"é": 1}),
        ({"$ref": "#/$defs/absent"}, 1),
        ({"type": "text"}, "a"),
    ],
)
def test_what_cannot_be_judged_is_left_to_the_server_and_the_rest_is_checked(schema, given):
    whole = {"patternProperties": {r"\p{L}": {}}, "properties": {"x": schema, "n": {"minimum": 1}}}
    assert bind(whole, x=given, n=1) == {"x": given, "n": 1}
    with pytest.raises(Illegal, match="n: 0 is less"):
        bind(whole, x=given, n=0)
