"""A scripted model on loopback. It speaks Chat Completions, Responses, Messages, Gemini and Converse.

def script(request):
    return "Done." if request.results else Call("write_file", {"path": "a.txt", "text": "A"})

with ModelServer(script) as server:
    ...  # base_url is server.url, with /v1 added for OpenAI's APIs; server.requests keeps what came
"""

import json
import re
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50  # of every reply


@dataclass
class Say:
    """A script may also return the bare text."""

    text: str
    cut_off: bool = False
    finish: str = ""  # Chat Completions only: another finish reason
    prompt_tokens: int = INPUT_TOKENS  # Chat Completions only
    dropped: bool = False  # Anthropic only: the stream ends after the text


@dataclass
class Call:
    name: str
    arguments: dict = field(default_factory=dict)
    namespace: str | None = None  # Responses only
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex}")


@dataclass
class Fail:
    status: int
    message: str = "Scripted failure"
    headers: dict = field(default_factory=dict)
    more: dict = field(default_factory=dict)  # other keys of the error, such as its code
    in_a_200: bool = False


@dataclass
class Request:
    api: str  # chat, responses, anthropic, gemini or bedrock
    model: str
    key: str
    body: dict
    headers: dict = field(default_factory=dict)

    @property
    def prompt(self):
        """All that the user said."""
        return "\n".join(
            text
            for message in self._messages
            if message.get("role") == "user"
            for text in _texts(message.get("content") or message.get("parts"))
        )

    @property
    def results(self):
        """What the tools have answered so far, oldest first."""
        return list(_results(self._messages))

    @property
    def tools(self):
        rows = [
            row for tool in self.body.get("tools", []) for row in tool.get("functionDeclarations", [tool])
        ]
        return [row.get("function", row).get("name") for row in rows]

    @property
    def _messages(self):
        return self.body.get("messages") or self.body.get("input") or self.body.get("contents")


def _texts(content):
    return (
        [content] if isinstance(content, str) else [part["text"] for part in content or [] if "text" in part]
    )


def _results(node):
    match node:
        case {"role": "tool"} | {"type": "tool_result"}:
            yield "\n".join(_texts(node.get("content")))
        case {"type": "function_call_output" | "custom_tool_call_output", "output": output}:
            yield "\n".join(_texts(output))
        case {"toolResult": {"content": content}}:
            yield "\n".join(_texts(content))
        case {"functionResponse": {"response": response}}:
            yield json.dumps(response)
        case {"content": list(children)} | {"parts": list(children)} | list(children):
            for child in children:
                yield from _results(child)


def in_turn(*replies):
    """A script that gives the next reply after each tool's answer, and then says that it is done."""
    return lambda request: [*replies, "Done."][len(request.results)]


# Each of these gives a reply twice: whole, and as the events of a stream.


def chat(model, reply):
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": reply.id, "type": "function", "function": function}
        message, finish = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    else:
        message, finish = {"role": "assistant", "content": reply.text}, "length" if reply.cut_off else "stop"
        finish = reply.finish or finish
    usage = {
        "prompt_tokens": getattr(reply, "prompt_tokens", INPUT_TOKENS),
        "completion_tokens": OUTPUT_TOKENS,
    }
    head = {"id": uuid.uuid4().hex, "created": 1, "model": model}
    head["provider"] = "Scripted"  # OpenRouter's
    head["usage"] = usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    choice = {"index": 0, "finish_reason": finish}
    whole = head | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    return whole, [head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}]


def responses(model, reply):
    item = {"id": uuid.uuid4().hex, "status": "completed"}
    if isinstance(reply, Call):
        item |= {"type": "function_call", "call_id": reply.id, "name": reply.name}
        item |= {"arguments": json.dumps(reply.arguments), "namespace": reply.namespace}
    else:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": uuid.uuid4().hex, "object": "response", "created_at": 1, "model": model, "output": []}
    whole = head | {"status": "completed", "output": [item]}
    whole["usage"] = usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    if getattr(reply, "cut_off", False):
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return whole, [
        {"type": "response.created", "response": head | {"status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{whole['status']}", "response": whole},
    ]


def anthropic(model, reply):
    if isinstance(reply, Call):
        empty, rest = {"type": "tool_use", "id": reply.id, "name": reply.name, "input": {}}, "input"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        block, finish = empty | {rest: reply.arguments}, "tool_use"
    else:
        empty, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
        block, finish = empty | {"text": reply.text}, "max_tokens" if reply.cut_off else "end_turn"
    head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    return head | {"content": [block], "stop_reason": finish, "usage": usage}, [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": finish},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        },
        {"type": "message_stop"},
    ][: 3 if getattr(reply, "dropped", False) else None]


def gemini(model, reply):
    if isinstance(reply, Call):
        part, finish = {"functionCall": {"name": reply.name, "args": reply.arguments}}, "STOP"
    else:
        part, finish = {"text": reply.text}, "MAX_TOKENS" if reply.cut_off else "STOP"
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    whole = {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": finish}],
        "usageMetadata": usage | {"totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS},
        "modelVersion": model,
    }
    return whole, [whole]


def bedrock(model, reply):
    if isinstance(reply, Call):
        block = {"toolUse": {"toolUseId": reply.id, "name": reply.name, "input": reply.arguments}}
        finish = "tool_use"
    else:
        block, finish = {"text": reply.text}, "max_tokens" if reply.cut_off else "end_turn"
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}
    whole = {"output": {"message": {"role": "assistant", "content": [block]}}, "stopReason": finish}
    return whole | {"usage": usage | {"totalTokens": INPUT_TOKENS + OUTPUT_TOKENS}}, []


ROUTES = {
    r"/model/(?P<model>[^/]+)/converse$": bedrock,
    r"/chat/completions$": chat,
    r"/responses$": responses,
    r"/messages$": anthropic,
    r"/models/(?P<model>[^:]+):(streamG|g)enerateContent$": gemini,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for pattern, api in ROUTES.items():
            if route := re.search(pattern, self.path.partition("?")[0]):
                return self.answer(api, route.groupdict() | json.loads(body))
        return self.do_GET()

    def do_GET(self):
        self.send(404, "{}")

    def answer(self, api, body):
        names = ("x-api-key", "x-goog-api-key", "api-key", "authorization")
        key = next(filter(None, map(self.headers.get, names)), "").removeprefix("Bearer ")
        request = Request(api.__name__, body["model"], key, body, self.headers)
        self.server.requests.append(request)
        reply = self.server.script(request)
        if isinstance(reply, Fail):
            error = {
                "type": "error",
                "error": {"type": "error", "code": reply.status, "message": reply.message} | reply.more,
            }
            return self.send(200 if reply.in_a_200 else reply.status, json.dumps(error), reply.headers)
        whole, events = api(request.model, Say(reply) if isinstance(reply, str) else reply)
        if not (body.get("stream") or ":stream" in self.path):
            return self.send(200, json.dumps(whole))
        text = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
        return self.send(
            200, text + "data: [DONE]\n\n" * (api is chat), {"Content-Type": "text/event-stream"}
        )

    def send(self, status, text, headers=None):
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError):  # the agent was stopped
            super().handle()

    def log_message(self, *args):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
