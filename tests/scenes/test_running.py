"""A scenario played from start to end, and what each side is sent."""

import pytest

from duologue.domain.persona import Persona
from duologue.engine import retry
from duologue.errors import FormatError, LimitError
from duologue.request.replay import what_was_sent
from duologue.scenes import metrics
from duologue.scenes.session import SceneSession
from tests.scenes.conftest import finish, scenario, sent_to, texts, turns
from tests.support.scripted import Reply


def test_each_side_sees_itself_as_the_assistant_on_its_own_model(run, scripted):
    duet = run(turns=3, a={"model": "openai:scripted", "temperature": 0.0}, b={"temperature": 1.2})
    assert texts(duet) == [
        "Hello.",
        "Line 1.",
        "Line 2.",
        "Line 3.",
        "The scene ended after its 3 turns.",
    ]
    _, ann, bob = scripted.requests
    assert [tuple(message.values()) for message in bob.messages] == [
        ("system", "You are Bob."),
        ("user", "Hello."),
        ("assistant", "Line 1."),
        ("user", "Line 2."),
    ]
    assert [m["role"] for m in ann.messages] == ["system", "user", "assistant", "user"]
    assert (ann.body["temperature"], bob.body["options"]["temperature"]) == (0.0, 1.2)
    for turn, request in zip(turns(duet), scripted.requests, strict=True):
        assert what_was_sent(duet.conversation, turn).body == request.body
    assert metrics.spent(duet.conversation, "a").input_tokens == ann.usage[0]


def test_the_premise_is_shared_and_all_else_is_private(new, scripted):
    memory = [{"speaker": "narrator", "text": "A dream of owls."}]
    duet = new(premise="A train.", summary=True, a={"secret": "No ticket.", "history": memory})
    duet.whisper("a", "Stall {{user}}.")
    duet.play()
    finish(duet)
    ann, bob = sent_to(scripted, "Ann"), sent_to(scripted, "Bob")
    summary = str(scripted.requests[-1].messages)
    assert "A train." in ann and "A train." in bob and "Bob: Line 3." in summary
    for private in ("You are Ann", "No ticket.", "owls", "Stall Bob."):
        assert private in ann and private not in bob and private not in summary


@pytest.mark.parametrize(
    "reply",
    [
        Reply("Hi.", reasoning="PLOT"),
        Reply(chunks=["<thi", "nk>PL", "OT</th", "ink>Hi."]),
        Reply("Hi.<think>PLOT"),
        Reply("PLOT\nAnn: PLOT\n</think>Hi."),
    ],
    ids=["apart", "split", "unclosed", "unopened"],
)
def test_thinking_never_reaches_the_other_side(run, scripted, reply):
    scripted.say(reply)
    first = turns(run())[0]
    assert (first.text, "PLOT" in first.reasoning) == ("Hi.", True)
    assert "PLOT" not in sent_to(scripted, "Ann")


def test_a_broken_line_is_never_heard_since_it_may_be_thinking(run, scripted):
    scripted.say(*[Reply("PLOT, and no closing tag yet", cut=True)] * retry.ATTEMPTS)
    duet = run()
    assert (duet.progress.turn, texts(duet)[-1]) == (0, "PLOT, and no closing tag yet")
    duet.say("b", "Never mind.")
    duet.play()
    assert finish(duet).progress.turn == 4
    assert "PLOT" not in sent_to(scripted, "Ann")


def test_the_others_lines_are_cut_and_the_raw_text_kept(run, scripted):
    scripted.say("**Bob:** Hi.\n\nAnn: I agree.\nBob: Good.")
    first = turns(run())[0]
    assert (first.text, first.raw) == ("Hi.", "**Bob:** Hi.\n\nAnn: I agree.\nBob: Good.")
    assert first.receipt.notices == ["Cut where it began to write Ann's lines."]
    assert "I agree" not in sent_to(scripted, "Ann")


def test_curveballs_closing_lines_and_the_summary_come_in_order(run, scripted):
    duet = run(
        curveballs=[{"turn": 2, "text": "Rain."}, {"turn": 1, "speaker": "b", "text": "Tea?"}],
        a={"closing": "Ann is off."},
        b={"closing": "Bob is off."},
        summary=True,
    )
    assert texts(duet) == [
        *("Hello.", "Line 1.", "Tea?", "Line 2.", "Rain."),
        *("Ann is off.", "Line 3.", "Bob is off.", "Line 4."),
        *("The scene ended after its 4 turns.", "Line 5."),
    ]
    assert [request.messages[-1]["content"] for request in scripted.requests[1:4]] == [
        "Line 1.\nTea?",
        "Line 2.\n\n[Rain.]\n\nAnn is off.",
        "[Rain.]\n\nLine 3.\n\nBob is off.",
    ]
    assert metrics.curveballs(duet.conversation) == [(1, "Tea?"), (2, "Rain.")]
    points = metrics.by_turn(duet.conversation)
    assert [p.input_tokens for p in points] == [r.usage[0] for r in scripted.requests[:4]]


def test_a_token_budget_ends_the_run_until_it_is_raised(run, scripted):
    scripted.respond = lambda messages: Reply(f"At {len(messages)}.", usage=(90, 10))
    duet = run(turns=6, token_budget=350, summary=True)
    assert len(scripted.requests) == 3
    assert "token budget, with 300 of 350 used" in duet.progress.end.text
    with pytest.raises(LimitError, match="Raise the budget"):
        duet.add_turns(1)
    duet.revise(duet.scenario.altered(token_budget=None))
    duet.play()
    assert finish(duet).progress.turn == 6 and duet.progress.summarised


def test_a_budget_allows_for_the_growing_history(run, scripted):
    scripted.respond = lambda messages: Reply("Go on.", usage=(100 * len(scripted.requests), 0))
    duet = run(turns=20, token_budget=2050, nudge=False)
    assert "with 1,500 of 2,050 used" in duet.progress.end.text


def test_a_cost_budget_ends_the_run_and_needs_a_price(run, scripted, monkeypatch):
    for name, value in scripted.hosted_env.items():
        monkeypatch.setenv(name, value)
    scripted.models.append("gpt-4o")
    scripted.respond = lambda messages: Reply(f"At {len(messages)}.", usage=(1000, 1000))
    priced = {"model": "azure:gpt-4o"}
    duet = run(turns=50, cost_budget=0.04, a=priced, b=priced)
    costs = [turn.receipt.cost for turn in turns(duet)]
    assert sum(costs) <= 0.04 < sum(costs) + costs[-1]
    assert "reached its cost budget" in duet.progress.end.text

    unpriced = run(cost_budget=1, b={"model": "openai:scripted"})
    assert "price of openai:scripted is unknown" in unpriced.progress.end.text


def test_each_side_is_trimmed_to_its_own_window_and_so_is_the_summary(run, scripted):
    scripted.respond = lambda messages: f"Number {len(scripted.requests)}. " + "a b c d " * 10
    duet = run(turns=30, summary=True, b={"model": "ollama:scripted-512"})
    assert not duet.error and duet.progress.summarised
    assert len(scripted.requests) == 31  # None was refused and sent again.
    bob, ann, summary = scripted.requests[-3:]
    assert "Number 1." in str(ann.messages) and "Number 1." not in str(bob.messages)
    assert bob.messages[0]["content"] == "You are Bob."
    assert "Ann: Hello." in str(summary.messages) and "Number 30." in str(summary.messages)
    stored, _ = duet.workspace.store.conversations.load(duet.conversation.id)
    assert what_was_sent(stored, stored.branch()[-1]).body == summary.body
    assert bob.body["options"]["num_predict"] <= 256 >= ann.body["options"]["num_predict"]


def test_the_limit_is_a_thousand_turns(new):
    with pytest.raises(FormatError, match="at most 1,000"):
        scenario().altered(turns=1001)
    with pytest.raises(LimitError, match="1,000"):
        new(turns=1000).add_turns(1)


def test_one_persona_can_play_both_sides(workspace):
    twin = {"persona": Persona(name="Ann", system="{{char}} meets {{user}}.")}
    duet = SceneSession.new(workspace, scenario(b=twin))
    assert [cast.persona.name for cast in duet.conversation.speakers.values()] == ["Ann", "Ann 2"]
