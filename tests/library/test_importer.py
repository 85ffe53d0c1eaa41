"""Storing what was found, from the command line too, and carrying on with it."""

import json

import pytest

from duologue import config, paths
from duologue.domain.connection import ZHIPU_MAINLAND_URL, Connection
from duologue.domain.parts import text_parts
from duologue.engine.chat import ChatSession, cast
from duologue.formats.chats import native
from duologue.library import importer
from duologue.library.workspace import Workspace
from tests.formats import files
from tests.formats.files import TAOTIE, chatgpt, encode, node, read, said, turns

MODEL = "ollama:scripted"


def store(workspace, content, name="file", **options):
    return list(importer.store(workspace, read(content, name).items, importer.Choices(**options)))


def load(workspace, result):
    return workspace.store.conversations.load(result.id)[0]


def ask(chat, text):
    chat.recast("a", model=MODEL)
    return "".join(chat.follow(chat.ask(text)))


@pytest.mark.parametrize("name", files.TEXTS)
def test_a_second_import_adds_nothing(workspace, name):
    def held():
        return len(workspace.personas.all()) + len(workspace.store.conversations.recent(9))

    before = held()
    first = store(workspace, files.TEXTS[name], name)
    second = store(workspace, files.TEXTS[name], name)
    assert held() == before + len(first)
    assert [(result.id, result.changed) for result in second] == [(r.id, False) for r in first]


def test_a_second_import_does_not_undo_an_edit(workspace):
    [result] = store(workspace, files.PERSONA)
    edited = workspace.personas.get(result.id).model_copy(update={"system": "Bark."})
    workspace.personas.save(edited, result.id)
    assert not store(workspace, files.PERSONA)[0].changed
    assert workspace.personas.get(result.id) == edited


def test_a_scenario_is_stored_once(workspace):
    text = 'title = "Tea"\n[a]\npersona = "yoda"\n[b]\npersona = "fonz"\n'
    results = store(workspace, text) + store(workspace, text)
    assert [(r.kind, r.changed) for r in results] == [("scenario", True), ("scenario", False)]


def test_an_imported_chat_can_be_continued(workspace, scripted):
    [result] = store(workspace, [chatgpt()])
    scripted.say("The Sun helps.")
    assert ask(ChatSession.open(workspace, result.id), "Only the Moon?") == "The Sun helps."
    sent = scripted.requests[-1].messages
    assert sent == turns("What makes the tides?", "The Moon.", "Only the Moon?")


def test_a_newer_export_adds_what_is_new(workspace):
    store(workspace, [chatgpt()])
    [result] = store(workspace, [chatgpt(current="q2", q2=node("a2", "user", "Why two?"))])
    assert result.warnings == ["It was already here. New messages added: 1."]
    assert said(load(workspace, result))[1:] == [("a", "The Moon."), ("user", "Why two?")]
    assert len(load(workspace, result).messages) == 4


def test_a_newer_export_leaves_what_was_said_here_on_show(workspace):
    [result] = store(workspace, [chatgpt()])
    chat = ChatSession.open(workspace, result.id)
    ask(chat, "Asked here")
    chat.stop()
    store(workspace, [chatgpt(current="q2", q2=node("a2", "user", "Asked there"))])
    stored = load(workspace, result)
    assert [m.text for m in stored.versions(stored.branch()[2])] == ["Asked here", "Asked there"]
    assert stored.branch()[2].text == "Asked here"


@pytest.mark.parametrize("newer_first", [False, True])
def test_a_download_made_mid_reply_never_replaces_the_whole_reply(workspace, newer_first):
    whole = read([chatgpt()]).items[0].value
    part = whole.model_copy(deep=True)
    cut = part.messages[part.tip]
    cut.parts, cut.status = text_parts("The M"), "interrupted"
    copies = [whole, part] if newer_first else [part, whole]
    for copy in copies * 2:
        [result] = store(workspace, native.dumps(copy))
    stored = load(workspace, result)
    assert said(stored) == said(whole)
    assert len(stored.messages) == (3 if newer_first else 4)


def test_a_download_stripped_to_its_messages_is_still_known(workspace):
    chat = ChatSession.new(workspace, cast(workspace, workspace.personas.get("assistant")))
    ask(chat, "Hi")
    chat.stop()
    exported = native.export(chat.conversation)
    assert not store(workspace, exported)[0].changed
    del exported["conversation"]
    assert not store(workspace, exported)[0].changed


def test_every_part_of_a_card_reaches_the_model(workspace, scripted):
    [result] = store(workspace, files.png(ccv3=files.card()))
    chat = ChatSession.new(workspace, cast(workspace, workspace.personas.get(result.id)))
    greetings = chat.conversation.versions(chat.conversation.branch()[0])
    assert [m.text for m in greetings] == ["Wipe your boots, User.", "You came by boat?"]
    ask(chat, "Show me the LAMP.")
    system, *rest = [turn["content"] for turn in scripted.requests[-1].messages]
    assert "Keeper tends a lighthouse.\nKeeper is glad to see User." in system
    assert "colza oil" in system
    assert not any(word in system for word in ("Admiral", "electric", "@@", "gloomy", "{{"))
    assert rest[:2] == ["Is it far?", "Ninety steps.\nMind the last."]
    assert rest[-2] == "Wipe your boots, User."
    assert rest[-1].startswith("Show me the LAMP.")
    assert "Mention the wind.\n\nNever leave the lighthouse." in rest[-1]


def test_a_chat_keeps_its_persona_after_an_edit_and_a_deletion(workspace):
    library = workspace.personas
    [result] = store(workspace, files.PERSONA)
    first = library.get(result.id)
    chat = ChatSession.new(workspace, cast(workspace, first, result.id))
    ask(chat, "Hi")
    chat.stop()
    library.save(first.model_copy(update={"system": "Bark."}), result.id)
    library.delete(result.id)
    assert load(workspace, chat.conversation).speakers["a"].persona == first


def saved_settings():
    return "".join(path.read_text() for path in paths.home().glob("*.toml"))


def test_connections_are_added_and_keys_saved_only_when_asked(workspace):
    results = store(workspace, TAOTIE)
    local, zhipu = config.connections()[0].values()
    assert (local.kind, local.url) == ("openai", "http://localhost:8000/v1")
    assert (zhipu.kind, zhipu.url, zhipu.models) == ("zhipu", ZHIPU_MAINLAND_URL, ("glm-4",))
    assert "odd was left out" in results[0].warnings[0]
    assert "made-up" not in saved_settings() + repr(results)
    store(workspace, TAOTIE, save_keys=True)
    assert [config.saved_key(c) for c in (local, zhipu)] == ["made-up-local-key", "made-up-top-key"]


def test_an_import_never_moves_an_existing_connection(workspace):
    mine = Connection(name="chatglm2-6b", url="http://localhost:9000/v1", key="mine")
    config.add_connection(mine)
    models = TAOTIE["support_llm"] | {"openai": TAOTIE["support_llm"]["chatglm2-6b"]}
    for _ in range(2):
        store(workspace, {"support_llm": models}, save_keys=True)
    held = config.connections()[0]
    assert list(held) == ["chatglm2-6b", "chatglm2-6b-2", "glm-4", "openai-2"]
    assert (held[mine.name].url, config.saved_key(mine)) == (mine.url, "mine")


def test_a_visitor_cannot_import_connections(workspace):
    visitor = Workspace(workspace.store, workspace.models, trusted=False)
    assert not any(result.changed for result in store(visitor, TAOTIE, save_keys=True))
    assert saved_settings() == ""


def test_the_commands_import_and_export(cli, tmp_path):
    contents = {"a.jsonl": files.TEXTS["training.jsonl"] + "{oops\n", "b": TAOTIE, "c.json": "{"}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(encode(content))
    done = cli("import", "--json", *(str(tmp_path / name) for name in contents))
    listing = json.loads(done.stdout)
    assert [entry["kind"] for entry in listing] == ["conversation"] * 2 + ["connection"] * 2
    assert list(listing[0]) == ["kind", "id", "name", "warnings"]
    assert listing[0]["warnings"][0].startswith("Left out of a.jsonl: Line 3")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "c.json: It is not valid JSON" in done.stderr
    assert "made-up" not in done.stdout + done.stderr + saved_settings()

    exported = json.loads(cli("export", listing[0]["id"]).stdout)
    assert [message["content"] for message in exported["messages"]] == ["Café?", "Oui."]
    training = cli("export", listing[0]["id"], "--format", "openai").stdout
    assert json.loads(training) == {"messages": turns("Café?", "Oui.")}
