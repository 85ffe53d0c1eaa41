"""Small files in the shapes that other tools write, and short ways to read them."""

import base64
import io
import json
import zipfile

from PIL import Image, PngImagePlugin

from duologue.formats import detect


def encode(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, indent=1)).encode()


def read(content, name="file"):
    return detect.read(encode(content), name)


def only(content, name="file"):
    [item] = read(content, name).items
    return item


def said(conversation):
    return [(message.speaker, message.text) for message in conversation.branch()]


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def turns(*texts, first="user"):
    roles = ["user", "assistant"] if first == "user" else ["assistant", "user"]
    return [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, encode(content))
    return file.getvalue()


def png(size=(40, 60), **cards):
    chunks = PngImagePlugin.PngInfo()
    for keyword, record in cards.items():
        chunks.add_text(keyword, base64.b64encode(encode(record)).decode())
    file = io.BytesIO()
    Image.new("RGB", size, "teal").save(file, "PNG", pnginfo=chunks)
    return file.getvalue()


def card(**changes):
    data = {
        "name": "Keeper of the Light",
        "nickname": "Keeper",
        "description": "{{char}} tends a lighthouse.\r\n<BOT> is glad to see <USER>.",
        "personality": "Dry and exact.",
        "scenario": "A storm is coming.",
        "first_mes": "Wipe your boots, {{user}}.",
        "alternate_greetings": ["You came by boat?"],
        "mes_example": "<START>\n{{user}}: Is it far?\n{{char}}: Ninety steps.\nMind the last.",
        "system_prompt": "{{original}} Keep it short.",
        "post_history_instructions": "Never leave the lighthouse.",
        "creator_notes": "For gloomy evenings.",
        "tags": ["sea"],
        "extensions": {"depth_prompt": {"prompt": "Mention the wind.", "depth": 4}, "mood": None},
        "character_book": {
            "entries": [
                {"keys": ["lamp"], "content": "@@depth 2\nThe lamp burns colza oil.", "id": 7},
                {"keys": ["gull"], "content": "The gull is called Admiral."},
                {"keys": ["lamp"], "content": "The lamp is electric.", "enabled": False},
            ]
        },
        "unheard_of": {"keep": [1, None]},
    }
    return {"spec": "chara_card_v3", "spec_version": "3.0", "data": data | changes, "outer": 1}


def node(parent, role, text, at=None, **changes):
    """A node of a ChatGPT export."""
    content = {"content_type": "text", "parts": [text]}
    message = {"author": {"role": role}, "content": content, "create_time": at}
    return {"parent": parent, "message": message | changes}


def chatgpt(id="tides", current="a2", **more):
    """One question with two answers, and keys out of order."""
    mapping = {
        "a2": node("q", "assistant", "The Moon.", 1.7e9 + 9, metadata={"model_slug": "gpt-4o"}),
        "a1": node("q", "assistant", "The wind.", 1.7e9 - 5),
        "q": node("root", "user", "What makes the tides?", 1.7e9),
        "root": {"parent": None, "message": None},
    }
    return {"id": id, "title": id.title(), "current_node": current, "mapping": mapping | more}


def open_webui(**answer):
    messages = {
        "q0": {"parentId": None, "role": "user", "content": "Hlo", "timestamp": 1700000000},
        "q1": {"parentId": None, "role": "user", "content": "Hello", "timestamp": 1700000005},
        "a1": {"parentId": "q1", "role": "assistant", "content": "Hi.", "model": "m"} | answer,
    }
    chat = {
        "params": {"system": "Be kind."},
        "history": {"currentId": "a1", "messages": messages},
        "messages": [messages["q1"], messages["a1"]],
        "timestamp": 1700000000000,
    }
    return {"id": "w1", "title": "Greetings", "chat": chat}


SILLYTAVERN = [
    {"user_name": "unused", "character_name": "unused", "chat_metadata": {"integrity": "x"}},
    {
        "name": "Keeper",
        "is_user": False,
        "send_date": "June 19, 2023 2:20pm",
        "mes": "Come in.",
        "swipes": ["Go away.", "Come in", "Who's there?"],
        "swipe_id": 1,
    },
    {"name": "Sailor", "is_user": True, "send_date": 1687184500000, "mes": "Thanks."},
]

SHAREGPT = {
    "id": 1,
    "system": "Be brief.",
    "conversations": [{"from": "human", "value": "2+2?"}, {"from": "gpt", "value": "4"}],
}

TAOTIE = {
    "support_llm": {
        "chatglm2-6b": {
            "interface_specification": "openai",
            "url": "http://localhost:8000/v1",
            "key": "made-up-local-key",
        },
        "glm-4": {"interface_specification": "Zhipu", "url": ""},
        "odd": {"interface_specification": "telex"},
    },
    "llm_name": "glm-4",
    "key": "made-up-top-key",
}

MODELFILE = '''# A café's waiter
FROM llama3.2
PARAMETER temperature 0.3
SYSTEM """
You wait at a café.
# Never hurry.
"""
MESSAGE user Coffee?
MESSAGE assistant Tout de suite.
'''

PROMPTS = (
    'act,prompt\nCafé critic,"Judge cafés, kindly.\nSay ""très bien, voilà""."\nPoet,Write verse.\n'
)

PERSONA = '''name = "Café cat"
system = """
You are a cat.
You live in a café."""
temperature = 0.5

[[examples]]
user = "Hello"
assistant = "Miaow"
'''

#: One clean file of each text format, by name.
TEXTS = {
    "cat.toml": PERSONA,
    "waiter.Modelfile": MODELFILE,
    "prompts.csv": PROMPTS,
    "prompt.md": "# Café guide\n\nYou know every café.\nIt’s “fine” – costs €3.",
    "card.json": json.dumps(card(name="Café keeper"), indent=1, ensure_ascii=False),
    "dialogues.json": json.dumps({"dialogues": turns("List the nouns.", "[]")}, indent=1),
    "conversations.json": json.dumps([chatgpt()], indent=1),
    "webui.json": json.dumps([open_webui()], indent=1),
    "tavern.jsonl": lines(*SILLYTAVERN),
    "sharegpt.json": json.dumps([SHAREGPT], indent=1),
    "training.jsonl": lines({"messages": turns("Café?", "Oui.")}, {"messages": turns("A", "B")}),
    "bedrock.json": json.dumps(
        {"conversationHistory": {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}}
    ),
}
