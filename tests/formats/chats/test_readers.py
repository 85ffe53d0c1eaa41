"""Other tools' conversations."""

import pytest

from duologue.errors import FormatError
from tests.formats import files
from tests.formats.files import chatgpt, lines, node, only, read, said, turns, zipped

EXCHANGE = [("user", "Hi"), ("a", "Hello")]


@pytest.mark.parametrize(
    "content",
    [
        turns("Hi", "Hello"),
        {"messages": turns("Hi", "Hello")},
        [{"messages": turns("Hi", "Hello")}],
        [turns("Hi", "Hello")],
        lines(*turns("Hi", "Hello")),
        [{"Role": "User", "Content": "Hi"}, {"role": " ASSISTANT ", "content": "Hello"}],
        turns([{"type": "text", "text": "Hi"}], [{"type": "text", "value": "Hello"}]),
        {"input": {"messages": turns("Hi")}, "preferred_output": turns("Hello", first="reply")},
        {
            "conversations": [{"from": "Human", "value": "Hi"}],
            "chosen": {"from": "gpt", "value": "Hello"},
        },
        {"format": "duologue", "version": "1", "messages": turns("Hi", "Hello")},
    ],
)
def test_each_way_of_listing_messages_gives_the_same_chat(content):
    assert said(only(content).value) == EXCHANGE


def test_the_first_system_message_is_the_prompt_and_later_ones_are_directions():
    system = [{"role": "developer", "content": "Be brief."}, {"role": "system", "content": "Rain."}]
    chat = only([system[0], *turns("Hi", "Hello"), system[1]]).value
    assert chat.speakers["a"].persona.system == "Be brief."
    assert chat.speakers["a"].model == ""
    assert said(chat) == [*EXCHANGE, ("narrator", "Rain.")]
    assert chat.branch()[-1].kind == "direction"


def test_tool_traffic_and_broken_messages_are_left_out_and_named():
    item = only(
        [
            *turns([{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {}}]),
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
            {"role": "tool", "content": "18 C"},
            {"role": "oracle", "content": "Hm."},
            7,
            {"role": "assistant", "content": 18},
        ]
    )
    assert said(item.value) == [("user", "Look\n[image]"), ("a", "18")]
    assert [warning[:22] for warning in item.warnings] == [
        "Message 4 was left out",
        "Message 5 was left out",
        "Left out tool calls an",
    ]


def test_a_bad_line_spoils_only_itself_and_repeated_lines_are_all_kept():
    good = lines({"messages": turns("One\u2028line", "Yes")})
    found = read(good + '{"messages": [{"role"\n\n' + good + '{"colour": "red"}\n')
    assert [said(item.value)[0][1] for item in found.items] == ["One\u2028line"] * 2
    assert len({item.value.id for item in found.items}) == 2
    assert [cause[:7] for cause in found.left_out] == ["Line 2:", "Line 5:"]


def test_sharegpt_keeps_its_system_field_and_tells_data_sets_apart():
    chat = only([files.SHAREGPT]).value
    assert chat.speakers["a"].persona.system == "Be brief."
    assert chat.id != only(files.SHAREGPT | {"system": "Be long."}).value.id


@pytest.mark.parametrize("order", ["oldest first", "newest first"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda listed: {"sessionState": {"conversationHistory": {"messages": listed}}},
        lambda listed: {"conversationHistory": {"messages": listed}},
        lambda listed: listed,
    ],
)
def test_bedrock_history_is_put_in_order_and_says_which_was_assumed(order, wrap):
    listed = turns(*([{"text": text}] for text in ["Hi", "Hello", "Bye", "Goodbye"]))
    item = only(wrap(listed if order == "oldest first" else listed[::-1]))
    assert [text for _, text in said(item.value)] == ["Hi", "Hello", "Bye", "Goodbye"]
    assert order in item.warnings[0]


def test_chatgpt_keeps_every_branch_and_shows_the_current_one():
    chat = only([chatgpt()]).value
    answer = chat.branch()[-1]
    assert said(chat) == [("user", "What makes the tides?"), ("a", "The Moon.")]
    assert [version.text for version in chat.versions(answer)] == ["The wind.", "The Moon."]
    assert (chat.title, answer.receipt.model, answer.created) == ("Tides", "gpt-4o", 1.7e9 + 9)
    assert said(only(chatgpt(current="a1")).value)[-1] == ("a", "The wind.")
    assert said(only(chatgpt(current=None)).value)[-1] == ("a", "The Moon.")


def test_chatgpt_bridges_hidden_and_tool_nodes_and_cleans_citations():
    hidden = {
        "is_visually_hidden_from_conversation": True,
        "user_context_message_data": {"about_model_message": "No jokes."},
    }
    cited = "\ue203Twice a day.\ue204\ue200cite\ue202turn0\ue201 Roughly.【7†source】"
    item = only(
        chatgpt(
            current="last",
            rules=node("a2", "user", "", metadata=hidden),
            call=node("rules", "assistant", "search(tides)", recipient="web"),
            result=node("call", "tool", "results"),
            last=node(
                "result", "assistant", cited, metadata={"finish_details": {"type": "interrupted"}}
            ),
            loop1=node("loop2", "user", "round"),
            loop2=node("loop1", "user", "and round"),
        )
    )
    assert said(item.value)[1:] == [("a", "The Moon."), ("a", "Twice a day. Roughly.")]
    assert item.value.branch()[-1].status == "stopped"
    assert item.value.speakers["a"].persona.system == "No jokes."
    assert item.warnings == [
        "Left out tool calls and results: 2.",
        "Left out messages whose links form a loop: 2.",
    ]


def test_a_chatgpt_zip_may_be_split_and_only_its_conversations_are_read():
    found = read(
        zipped(
            {
                "export/conversations-001.json": {"conversations": [chatgpt("waves")]},
                "export/conversations-000.json": [chatgpt(), {"title": "No mapping"}],
                "export/conversations-002.json": "[{",
                "export/user.json": {"messages": turns("private")},
                "__MACOSX/._conversations.json": b"\0\5",
            }
        )
    )
    assert [item.name for item in found.items] == ["Tides", "Waves"]
    assert found.left_out[0].startswith("export/conversations-000.json, Record 2:")
    assert "conversations-002.json: It is not valid JSON" in found.left_out[1]


def test_a_very_long_chain_is_read_without_recursion():
    chain = {str(n): node(str(n - 1), "user", "again") for n in range(3000)}
    assert len(only({"mapping": chain, "current_node": "2999"}).value.branch()) == 3000


def test_open_webui_follows_its_tree_and_keeps_counts():
    chat = only([files.open_webui(usage={"prompt_tokens": "26", "completion_tokens": 3})]).value
    question, answer = chat.branch()
    assert [version.text for version in chat.versions(question)] == ["Hlo", "Hello"]
    assert (answer.receipt.usage.input_tokens, answer.receipt.usage.output_tokens) == (26, 3)
    assert (chat.speakers["a"].persona.system, chat.created) == ("Be kind.", 1.7e9)


@pytest.mark.parametrize(
    "answer",
    [
        {
            "content": '<details type="reasoning" done="true"><summary>Thought</summary>\n'
            '&gt; 1 &lt; 2</details>\n<details type="tool_calls">x</details>\nYes.'
        },
        {
            "content": "",
            "output": [
                {"type": kind, "content": [{"type": "output_text", "text": text}]}
                for kind, text in [("reasoning", "1 < 2"), ("message", "Yes.")]
            ],
        },
    ],
)
def test_open_webui_reasoning_is_kept_apart(answer):
    reply = only(files.open_webui(**answer)).value.branch()[-1]
    assert (reply.text, reply.reasoning) == ("Yes.", "1 < 2")


def test_open_webui_without_a_tree_uses_its_list():
    assert said(only({"chat": {"messages": turns("Hi", "Hello")}}).value) == EXCHANGE


def test_sillytavern_swipes_are_versions_and_names_come_from_the_messages():
    chat = only(lines(*files.SILLYTAVERN)).value
    assert said(chat) == [("a", "Come in."), ("user", "Thanks.")]
    swipes = [version.text for version in chat.versions(chat.branch()[0])]
    assert swipes == ["Go away.", "Come in.", "Who's there?"]
    assert (chat.speakers["a"].persona.name, chat.user_name) == ("Keeper", "Sailor")
    assert chat.branch()[1].created == 1687184500


def test_sillytavern_groups_narration_and_hidden_lines():
    item = only(
        lines(
            {"name": "Keeper", "mes": {"message": "Ahoy."}, "send_date": "2024-6-5 @14h 56m 50s"},
            {"name": "Gull", "mes": "Squawk.", "is_system": True},
            {"name": "Gull", "mes": "Caw."},
            {"name": "System", "mes": "Night falls.", "extra": {"type": "narrator"}},
        )
    )
    assert [(m.name, m.kind, m.remember) for m in item.value.branch()] == [
        ("Keeper", "speech", True),
        ("Gull", "speech", False),
        ("Gull", "speech", True),
        ("System", "direction", True),
    ]
    assert abs(item.value.created - 1717599410) <= 14 * 3600  # The file has no time zone.
    assert [m.speaker for m in item.value.branch()] == ["keeper", "gull", "gull", "narrator"]
    assert (item.value.kind, item.value.speakers["user"].plays_user) == ("duet", True)


def test_a_sillytavern_header_alone_is_an_empty_chat():
    chat = only({"user_name": "Sailor", "character_name": "Keeper"}).value
    assert (chat.speakers["a"].persona.name, chat.messages) == ("Keeper", {})


def test_a_list_with_nothing_said_is_refused():
    with pytest.raises(FormatError, match="no messages"):
        read({"messages": [{"role": "tool", "content": "x"}]})
