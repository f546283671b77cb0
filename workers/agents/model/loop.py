"""Lets a model work through tools until it has no more calls to make."""

from pydantic_ai.messages import ModelRequestPart, ToolCallPart, ToolReturnPart, UserPromptPart

from coordination.errors import Refused
from coordination.rules.outcomes import Ending, Outcome
from workers.agents import journal
from workers.agents.base import Assignment
from workers.agents.model.chat import Chat
from workers.agents.model.files import Files, page
from workers.agents.model.inputs import Inputs
from workers.agents.model.prompts import lay_out
from workers.agents.model.providers import Endpoint
from workers.tools.registry import FILE_TOOLS, Toolbox

TURNS = 100


def work(assignment: Assignment, endpoint: Endpoint) -> Ending | None:
    bench = Files(assignment, endpoint.takes_pdf)
    files = Toolbox(bench, assignment.spec.tools, FILE_TOOLS)
    chat = Chat(assignment, endpoint, [*files.tools, *assignment.tools.listed])
    parts: list[ModelRequestPart] = [lay_out(assignment, endpoint)]
    inputs = Inputs(assignment)
    for _ in range(TURNS):
        response = chat.send(parts)
        journal.say(assignment.log, response.text or "")
        if not response.tool_calls:
            assignment.unread.extend(inputs.unread())
            return None
        parts = [
            _answer(assignment, files, inputs, call)
            for call in response.tool_calls
            if not assignment.stop.why
        ]
        if attachments := bench.attachments():
            # Not within a tool's answer: there, pydantic-ai drops what the model cannot take, and goes on.
            parts.append(UserPromptPart(attachments))
    return Ending(Outcome.FAILED, f"The model was not finished after {TURNS} turns.", "Passed its turns")


def _answer(assignment: Assignment, files: Toolbox, inputs: Inputs, call: ToolCallPart) -> ToolReturnPart:
    arguments = call.args_as_dict()
    journal.call(assignment.log, call.tool_name, arguments)
    box = files if any(tool.name == call.tool_name for tool in files.tools) else assignment.tools
    try:
        if "INVALID_JSON" in arguments:  # pydantic-ai's mark
            raise Refused("The arguments are not a valid JSON object. Send the call again.")
        text, failed = box.call(call.tool_name, arguments, others=files.tools), False
    except Refused as refusal:
        text, failed = str(refusal), True
    inputs.note(call.tool_name, arguments, text, failed)
    text = text.encode(errors="replace").decode()  # the name of a file need not be UTF-8
    journal.result(assignment.log, text, failed)
    shown = text if box is files else page(text)
    return ToolReturnPart(call.tool_name, shown, call.tool_call_id, outcome="failed" if failed else "success")
