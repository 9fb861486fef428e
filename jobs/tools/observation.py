"""Updates the belief of a job with tools, once an action has been carried out."""

from typing import Any

from ...state import values
from ...state.errors import Illegal
from . import excerpts
from .belief import ARROW, LARGEST_INLINE, ToolBelief, as_assignments, evidence_in, with_evidence
from .diagnosis import Diagnosis
from .interpreter import RETURNED, Interpreter
from .toolbox.call import BoundCall, clipped
from .toolbox.results import is_hollow

# The characters of a result that a step's record keeps, for people.
SEEN = 300


def absorb(
    interpreter: Interpreter,
    diagnosis: Diagnosis | None,
    belief: ToolBelief,
    action: str,
    result: Any,
) -> tuple[ToolBelief, str]:
    """The belief after an action that gave `result`, and a short account. Raises `Illegal`."""
    form, pad, did = interpreter.form(belief, action), interpreter.scratchpad, action + ARROW
    if form.function == interpreter.reader:
        look, count = interpreter.look(belief, form)
        start = look.part["start"]
        did = f"{interpreter.reader}({look.source}, start={start}){ARROW}"
        entry = pad.entry("Did", did, look.value, start=start)
        entry["length"] = look.limit
        return pad.appended({**belief, "looks": count}, [entry]), excerpts.place_of(look.part)
    if form.function is None:
        changes = interpreter.run(belief, form.code)
        seen = clipped(as_assignments(changes, SEEN))
        if len(changes) == 1:
            ((name, value),) = changes.items()
            entry = pad.entry("Did", f"{did}{name} = ", value)
        else:  # large values are shown among the variables
            entry = pad.entry("Did", did, as_assignments(changes, LARGEST_INLINE), quoted=False)
    elif form.function in interpreter.toolbox.tools:
        call, returned = interpreter.call(belief, form), result
        belief = _observed(interpreter, diagnosis, belief, call, result)
        if form.then:
            result = interpreter.evaluate(belief, form.then, {RETURNED: result})
        changes = {form.target or "result": result}
        entry, seen = pad.entry("Did", did, result), values.show(result, SEEN)
        if interpreter.toolbox.reads_messages:
            arguments = interpreter.toolbox.tools[call.tool].as_declared(call.arguments)
            entry["call"] = pad.store.add(values.dump([call.tool, arguments, returned]))
    else:
        changes = interpreter.answer(belief, form) if form.function == "done" else {}
        entry, seen = pad.entry("Did", did, "done", quoted=False), "done"
    after = pad.appended(pad.assigned(belief, changes), [entry])
    after.pop("looks", None)
    return after, seen


def _observed(
    interpreter: Interpreter,
    diagnosis: Diagnosis | None,
    belief: ToolBelief,
    call: BoundCall,
    result: Any,
) -> ToolBelief:
    """The belief with a result as a source of identifiers, and as evidence of the hidden cause."""
    # A read that returns nothing does not show that its arguments name anything.
    named = call.arguments if call.effect != "read" or not is_hollow(result) else None
    belief = interpreter.scratchpad.with_source(belief, [named, result])
    if diagnosis is None:
        return belief

    def holds(check: str) -> bool:
        try:
            return interpreter.evaluate(belief, check, {**call.arguments, "result": result}) is True
        except Illegal as error:
            raise Illegal(f"the probe's outcome `{check}` cannot be evaluated: {error}") from None

    return with_evidence(belief, diagnosis.observed(evidence_in(belief), call.tool, holds))
