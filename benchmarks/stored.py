"""Made-up conversations for a full home, with words as unevenly common as real ones."""

import random
import string
import time
from collections.abc import Iterator
from itertools import accumulate, islice

from duologue.domain.conversation import Conversation, Speaker
from duologue.domain.message import Message
from duologue.domain.parts import text_parts
from duologue.domain.persona import Persona
from duologue.domain.receipt import Receipt, Recipe, Usage
from duologue.store import Store

_chance = random.Random(0)
_INVENTED = ("".join(_chance.choices(string.ascii_lowercase, k=3 + n % 6)) for n in range(30_000))
WORDS = ["the", "something", *_INVENTED]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
_HANZI = [chr(0x4E00 + n) for n in range(2000)]

#: Each of the five oldest conversations has these, and no other does.
RARE = "quetzalcoatl 北京烤鸭"


def conversation(number: int, length: int = 10) -> Conversation:
    """Messages of about 400 characters. Every tenth conversation is in Chinese."""
    chance = random.Random(number)
    persona = Persona(name=f"Persona {number % 7}", system="You are helpful. " * 20)
    whole = Conversation(speakers={"a": Speaker(persona=persona)}, title=f"Chat {number}")
    start = time.time() - 3600 * (10_000 - number)
    for at in range(length):
        if number % 10 == 9:
            text = "我们" + "".join(chance.choices(_HANZI, cum_weights=_ZIPF[:2000], k=130))
        else:
            text = " ".join(chance.choices(WORDS, cum_weights=_ZIPF, k=62))
        if number < 5 and at == 0:
            text += f" {RARE}"
        message = Message(parent=whole.tip, speaker="user", parts=text_parts(text))
        message.created = start + at / 100
        if at % 2:
            recipe = Recipe(prompt="p", user_name="User", window=4096, budget=3000, tokens={})
            usage = Usage(input_tokens=min(100 * at, 3000), output_tokens=100)
            message.speaker, message.name = "a", persona.name
            message.receipt = Receipt(model="ollama:scripted", recipe=recipe, usage=usage, cost=0)
        whole.add(message)
    return whole


def fill(store: Store, count: int) -> None:
    waiting: Iterator[Conversation] = map(conversation, range(count))
    while batch := list(islice(waiting, 200)):
        store.conversations.create_many(batch)
