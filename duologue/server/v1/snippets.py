"""Examples of calling a served persona, each of which runs as it is."""

import json
import shlex


def snippets(base_url: str, model: str) -> dict[str, tuple[str, str]]:
    """By title, a language and its code. Each reads the token from DUOLOGUE_TOKEN."""
    messages = [{"role": "user", "content": "Hello"}]
    body = json.dumps({"model": model, "messages": messages})
    curl = (
        f"curl {shlex.quote(f'{base_url}/chat/completions')} \\\n"
        '  -H "Authorization: Bearer $DUOLOGUE_TOKEN" \\\n'
        f"  -d {shlex.quote(body)}"
    )
    python = (
        "import os\n\nfrom openai import OpenAI\n\n"
        f'client = OpenAI(base_url={base_url!r}, api_key=os.environ["DUOLOGUE_TOKEN"])\n'
        f"reply = client.chat.completions.create(\n    model={model!r}, messages={messages!r}\n)\n"
        "print(reply.choices[0].message.content)"
    )
    entry = {
        "model_id": model,
        "model_name": model,
        "api_base": base_url,
        "api_key_name": "duologue",
    }
    llm = (
        'llm keys set duologue --value "$DUOLOGUE_TOKEN"\n'
        f"echo {shlex.quote(f'- {json.dumps(entry)}')} \\\n"
        '  >> "$(dirname "$(llm logs path)")/extra-openai-models.yaml"\n'
        f"llm -m {shlex.quote(model)} Hello"
    )
    return {"curl": ("sh", curl), "Python": ("python", python), "llm": ("sh", llm)}
