"""Properties of every request, with no server."""

import random
import re
from itertools import pairwise, takewhile

from hypothesis import given, settings
from hypothesis import strategies as st

from duologue.domain.conversation import Conversation, Memory, Speaker
from duologue.domain.message import Message
from duologue.domain.persona import Example, Persona
from duologue.domain.receipt import Receipt
from duologue.errors import LimitError
from duologue.request import build, fit, tokens

PERSONA = Persona(
    name="Cat",
    system="You are a cat.",
    examples=(Example(user="EXAMPLE question", assistant="EXAMPLE answer"),),
)


def plan_for(conversation, window):
    speaker = conversation.speakers["a"]
    view = build.View(conversation, "a", conversation.tip, speaker.persona, "User")
    return fit.plan(view, speaker, window)


steps = st.fixed_dictionaries(
    {
        "speaker": st.sampled_from(["user", "user", "a", "a", "narrator"]),
        "text": st.builds(lambda word, n: word * n, st.text(max_size=6), st.integers(0, 60)),
        "remember": st.sampled_from([True, True, True, False]),
        "pinned": st.sampled_from([False] * 9 + [True]),
    }
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    script=st.lists(steps, max_size=30),
    window=st.integers(128, 1500),
    limit=st.none() | st.integers(1, 800),
    memory=st.builds(
        Memory, turns=st.none() | st.integers(0, 4), budget=st.none() | st.integers(50, 900)
    ),
    reminder=st.sampled_from(["", "Stay a cat."]),
)
def test_every_request_fits_and_is_well_formed(script, window, limit, memory, reminder):
    persona = PERSONA.model_copy(update={"reminder": reminder})
    speaker = Speaker(persona=persona, max_tokens=limit, memory=memory)
    conversation = Conversation(speakers={"a": speaker})
    conversation.prompts[persona.fingerprint()] = persona
    for step in script:
        kind = "direction" if step["speaker"] == "narrator" else "speech"
        message = Message(parent=conversation.tip, kind=kind, **step)
        try:
            plan = plan_for(conversation, window)
        except LimitError:
            conversation.add(message)
            continue

        turns = plan.messages
        size = tokens.count_request(turns)
        assert size + min(limit or 32, 32) <= window
        assert size <= (memory.budget or window)
        assert turns[0] == {"role": "system", "content": "You are a cat."}
        assert re.fullmatch("s(ua)+u", "".join(turn["role"][0] for turn in turns))
        assert all(turn["content"].strip() for turn in turns)
        assert [turn["content"] for turn in turns[1:3]] == ["EXAMPLE question", "EXAMPLE answer"]
        everything = "\n".join(turn["content"] for turn in turns)
        assert everything.count("EXAMPLE") == 2
        kept = [m for m in conversation.branch() if m.pinned and m.remember and m.text.strip()]
        assert all(m.text in everything for m in kept)

        conversation.add(message)
        if message.speaker == "a":
            message.receipt = Receipt(recipe=plan.recipe)
            again = build.view_of(conversation, message, plan.recipe).pieces(plan.recipe)
            assert build.merge(again) == turns


def recomputed(requests):
    """The tokens of each request that lie outside the prefix it shares with the one before."""
    total = 0
    for before, now in pairwise(requests):
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(before, now, strict=False))
        total += tokens.count_request(now[len(list(shared)) :])
    return total


def test_block_trimming_recomputes_at_most_an_eighth_of_what_a_sliding_window_does():
    chance = random.Random(0)
    words = re.findall(r"\w+", "the quick brown fox jumps over a dog while seven wizards watch")
    conversation = Conversation(speakers={"a": Speaker(persona=PERSONA)})
    history, blocks, sliding = [], [], []

    def add(speaker, role, **fields):
        text = " ".join(chance.choices(words, k=chance.randint(50, 100)))  # About 400 characters.
        conversation.add(Message(parent=conversation.tip, speaker=speaker, text=text, **fields))
        history.append({"role": role, "content": text})

    for _ in range(200):
        add("user", "user")
        plan = plan_for(conversation, 4096)
        blocks.append(plan.messages)
        while tokens.count_request(plan.messages[:3] + history) > plan.recipe.budget:
            del history[:2]
        sliding.append(plan.messages[:3] + history)
        add("a", "assistant", receipt=Receipt(recipe=plan.recipe))

    assert recomputed(blocks) <= recomputed(sliding) / 8
    sizes = [tokens.count_request(request) for request in blocks[30:]]
    assert 4096 * 0.15 < min(sizes) < 4096 * 0.65 < max(sizes) <= 4096 - 1024
