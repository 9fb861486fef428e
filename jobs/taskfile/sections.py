"""Read a task file's sections on rows, code, tools, beliefs and prompts into plain JSON."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...files.textfile import LineError
from ...files.yaml_tree import Node, fields_of, mapping_of, text_of, to_value
from ...state import values
from ...state.errors import InputError
from ...state.prompts import ROLES, Prompt, Worked
from ...state.schemas import ROW_KEYS
from ...state.settings import SettingError, Settings
from ...state.values import plain


def code_section(keys: dict[str, Node]) -> dict[str, Any]:
    node = keys["code"]
    if clash := min(keys.keys() - {"code", "task", "steps", "settings", "prompts"}, default=None):
        raise LineError(keys[clash].line, f"a code job takes no {clash}; remove it")
    given = fields_of(
        node, ("repo", "test", "each", "protect", "read", "timeout", "sandbox"), "code"
    )
    if "test" not in given:
        raise LineError(
            node.line, "code needs the command that runs the tests; add test: pytest -q"
        )
    texts = {name: text_of(given[name], name) for name in ("repo", "test") if name in given}
    return {name: plain(to_value(own)) for name, own in given.items()} | texts


def rows_section(keys: dict[str, Node], *, is_stage: bool = False) -> dict[str, Any]:
    """Read the keys of a job over rows, apart from its stages, which are task files themselves."""
    from ...files.source import source_of
    from ..rows.labels.borrowed import label_sources
    from ..rows.output_specs import outputs_of
    from ..rows.table.columns import label_columns, used_columns

    if not (is_stage or keys.keys() & {"for_each", "stages"}):
        name = next(name for name in ROW_KEYS if name in keys)
        raise LineError(keys[name].line, f"{name} belongs to a job over rows; add for_each")
    if clash := next((name for name in ("steps", "domain", "options") if name in keys), None):
        raise LineError(keys[clash].line, f"a job over rows takes a task and no {clash}")
    found = {name: to_value(keys[name]) for name in ROW_KEYS if name in keys and name != "stages"}
    if "where" in keys:
        found["where"] = text_of(keys["where"], "condition", comments=True)
    if not isinstance(found.get("independent", False), bool):
        raise LineError(keys["independent"].line, "independent must be true or false")
    if found.get("on_unresolved", "stop") not in ("stop", "flag"):
        raise LineError(keys["on_unresolved"].line, "on_unresolved must be stop or flag")
    if "for_each" in keys:
        with _on_line(keys["for_each"].line):
            source_of(found["for_each"], "for_each", "")
    if "labels_from" in keys:
        with _on_line(keys["labels_from"].line):
            label_sources(found["labels_from"], "")
    is_model = bool(re.fullmatch(r"[\w./-]+:\w+", str(found.get("outputs"))))
    for key in ({"data"} if is_model else {"data", "outputs"}) & keys.keys():
        for name, (label, entry) in mapping_of(keys[key], key).items():
            with _on_line(label.line):
                if key == "data":
                    source_of(to_value(entry), f"The table {name}", "")
                else:
                    outputs_of({name: to_value(entry)})
    # A model's outputs, and the stages', are known only once the job is built.
    outputs = found.get("labels" if is_model or "stages" in keys else "outputs", ())
    for key, read in (("labels", partial(label_columns, outputs=outputs)), ("use", used_columns)):
        with _on_line(keys[key].line if key in keys else 0):
            read(found.get(key))
    return found


def beliefs_section(node: Node) -> dict[str, Any]:
    """Read `beliefs`. Each part is checked by itself, so that an error can name its line."""
    from ..tools.diagnosis import KEYS, Diagnosis

    keys = fields_of(node, KEYS, "beliefs")
    if "hypotheses" not in keys:
        raise LineError(node.line, "beliefs need hypotheses; name at least two")
    found = {name: to_value(value) for name, value in keys.items()}
    for key in (key for key in KEYS if key in keys):
        parts = [(keys[key], found[key])]
        if key in ("probes", "remedies"):
            entries = mapping_of(keys[key], key).items()
            parts = [(label, {name: to_value(entry)}) for name, (label, entry) in entries]
        for label, part in parts:
            with _on_line(label.line):
                Diagnosis({"hypotheses": found["hypotheses"], key: part})
    return found


def prompts_section(node: Node) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for role, entry in fields_of(node, ROLES, "prompts").items():
        prompts: Any = {role: _prompt(entry)}
        try:
            found |= Settings(prompts=prompts).prompts
        except SettingError as error:
            key = f"{error.path[-1]}: " if error.path[1:] else ""
            raise LineError(entry.line, key + error.advice) from None
    return found


def _prompt(node: Node) -> dict[str, Any]:
    is_whole = isinstance(node.content, dict)
    keys = fields_of(node, Prompt.__annotations__, "a prompt") if is_whole else {"system": node}
    prompt: dict[str, Any] = (
        {"system": text_of(keys["system"], "prompt")} if "system" in keys else {}
    )
    if examples := keys.get("examples"):
        if not isinstance(examples.content, list):
            raise LineError(examples.line, "examples must be a list; start each one with '- '")
        prompt["examples"] = [_example(example) for example in examples.content]
    return prompt


def _example(node: Node) -> dict[str, str]:
    fields = fields_of(node, Worked.__annotations__, "an example")
    if missing := [name for name in ("situation", "action") if name not in fields]:
        raise LineError(node.line, f"this example has no {missing[0]}; give it one")
    return {name: text_of(value, name) for name, value in fields.items()}


@contextmanager
def _on_line(line: int) -> Generator[None]:
    try:
        yield
    except InputError as error:
        raise LineError(line, str(error)) from None


def tools_section(node: Node) -> dict[str, Any]:
    # Imported here, since it brings in much that other jobs do not need.
    from ..tools.toolbox.policy import policy_of
    from ..tools.toolbox.servers import address_of, written_secret

    keys = fields_of(node, ("python", "mcp", "policy"), "tools")
    listed = keys["python"].content if "python" in keys else []
    specs = listed if isinstance(listed, list) else [keys["python"]]
    found: dict[str, Any] = {"python": [text_of(spec, "tool's MODULE:NAME") for spec in specs]}
    for key, read in (("mcp", address_of), ("policy", policy_of)):
        found[key] = {}
        for name, (label, entry) in mapping_of(keys[key], key).items() if key in keys else ():
            found[key][name] = values.with_floats(to_value(entry))
            with _on_line(label.line):
                made = read(name, found[key][name])
            if key == "mcp" and (secret := written_secret(made)):  # pyright: ignore[reportArgumentType]
                raise LineError(
                    label.line,
                    f"the server's {secret} looks like a secret, and a task is stored with its "
                    "run; put it in the environment or in .env, and write ${NAME} here",
                )
    if not found["python"] and not found["mcp"]:
        raise LineError(node.line, "there are no tools; give some under python or mcp")
    return found
