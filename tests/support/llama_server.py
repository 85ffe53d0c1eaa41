"""A real llama-server, standing in for the scripted server's Chat Completions.

Requests are recorded and passed on, and the answers come back untouched. A scripted reply becomes a
grammar, and a scripted call an example to copy, so all that comes back is llama-server's own.
"""

import json
import shutil
import subprocess
from contextlib import contextmanager

import httpx

from tests.support import free_port, missing, until
from tests.support.scripted_server import Handler, Scripted

WINDOW = 2048

#: ChatML, with tools and their calls in the form that llama-server knows as Hermes's.
_TEMPLATE = """
{%- if tools %}<|im_start|>system
<tools>{{ tools | tojson }}</tools><|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>
{%- endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


class Llama(Scripted):
    """Its other protocols stay scripted."""

    def __init__(self, weights):
        super().__init__()
        self.RequestHandlerClass, self._weights = _Relay, weights
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{free_port()}", trust_env=False)

    def start(self):
        flags = f"--host 127.0.0.1 --port {self.client.base_url.port} --api-key {self.KEY}"
        flags += f" -a scripted -c {WINDOW} -np 1 -t 1 --jinja"
        command = ["llama-server", "-m", self._weights, "--chat-template", _TEMPLATE]
        self.process = subprocess.Popen([*command, *flags.split()], stderr=subprocess.DEVNULL)
        until(self._is_up, "llama-server")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def is_writing(self):
        slots = self.client.get("/slots", headers={"Authorization": f"Bearer {self.KEY}"})
        return slots.json()[0]["is_processing"]

    def _is_up(self):
        try:
            return self.client.get("/health").is_success
        except httpx.TransportError:
            return False


class _Relay(Handler):
    def do_GET(self):
        return self._pass_on("GET", None) if self.path == "/v1/models" else super().do_GET()

    def chat(self, protocol, received):
        if protocol.name != "openai":
            return super().chat(protocol, received)
        received.protocol = protocol.name
        received.model, received.messages = protocol.read()
        self.server.requests.append(received)
        reply = self.server.next_reply(received.messages)
        return self._pass_on("POST", received.body | _steering(reply, received.body))

    def _pass_on(self, method, body):
        key = {"Authorization": self.headers["Authorization"]}
        self.close_connection = True
        request = self.server.client.stream(method, self.path, json=body, headers=key, timeout=None)
        with request as answer:
            if answer.status_code != 200 or not body:
                return self.answer(answer.status_code, json.loads(answer.read()))
            self.begin(answer.headers["content-type"])
            try:
                for piece in answer.iter_raw():
                    self.write(piece)
            except httpx.TransportError:
                return None
            return self.end()


def _steering(reply, body):
    if reply.calls:
        [(name, arguments)] = reply.calls
        call = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
        shown = {"role": "assistant", "tool_calls": [{"type": "function", "function": call}]}
        asking = {"role": "user", "content": "Call it"}
        copying = {"messages": [asking, shown, asking], "temperature": 0, "max_tokens": 60}
        return copying | {"tool_choice": "required"}
    if "response_format" in body:
        return {}
    # It takes no grammar beside tools.
    return {"tools": [], "grammar": f"root ::= {json.dumps(reply.text, ensure_ascii=False)}"}


@contextmanager
def llama_server(weights):
    if not shutil.which("llama-server"):
        missing("llama-server is not on PATH. Get it from conda-forge's llama.cpp.")
    with Llama(weights) as llama:
        llama.start()
        try:
            yield llama
        finally:
            llama.kill()
