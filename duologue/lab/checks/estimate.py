"""What a run will take, worked out before it starts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from duologue.domain import captions
from duologue.domain.conversation import Speaker
from duologue.domain.receipt import Usage
from duologue.lab import judge
from duologue.lab.checks.plan import Plan
from duologue.providers import Models
from duologue.request import tokens

#: The length taken for a reply, unless its limit is lower, and for a judge's verdict.
REPLY_TOKENS = 150
VERDICT_TOKENS = 40


@dataclass(frozen=True)
class Estimate:
    calls: int
    tokens: int
    cost: float  # US dollars, for the models whose price is known.
    unpriced: list[str]

    def __str__(self) -> str:
        price = captions.cost(self.cost) or "free"
        if self.unpriced:
            unknown = f"price unknown for {', '.join(self.unpriced)}"
            price = f"{price}, and {unknown}" if self.cost else unknown
        size = round(self.tokens, 2 - len(str(self.tokens)))
        return f"{self.calls:,} call{'s' * (self.calls != 1)} · ~{size:,} tokens · {price}"


def estimate(plan: Plan, models: Models) -> Estimate:
    """Each model's calls are priced as that many of average size."""
    sizes: dict[str, list[tuple[int, int]]] = {}
    windows = {model: models.known(model) for model in plan.models}
    for variant in plan.variants:
        for model, sent, written in _calls(plan, variant.speaker):
            most = windows[model].window if windows[model].window_known else sent
            sizes.setdefault(model, []).append((min(sent, most), written))
    total, cost, unpriced = 0, 0.0, []
    for model, calls in sizes.items():
        sent, written = (sum(column) for column in zip(*calls, strict=True))
        total += (sent + written) * plan.samples
        average = Usage(input_tokens=sent // len(calls), output_tokens=written // len(calls))
        if (price := models.cost(model, average)) is None:
            unpriced.append(model)
        else:
            cost += price * len(calls) * plan.samples
    return Estimate(plan.calls, total, cost, unpriced)


def _calls(plan: Plan, speaker: Speaker) -> Iterator[tuple[str, int, int]]:
    """The model, input tokens and output tokens of each call in one sample of one variant."""
    prompt, answer = _prompt(speaker), _reply(speaker)
    if partner := plan.partner:
        history = [(answer + _reply(partner)) * turn for turn in range(plan.turns + 1)]
        other = _prompt(partner)
        for before in history[:-1]:
            yield partner.model, other + before, _reply(partner)
            yield speaker.model, prompt + before + _reply(partner), answer
    else:
        lengths = (_size(e.user, e.assistant) for e in plan.scripted[: plan.turns])
        history = [0, *accumulate(lengths)]
    briefs = [judge.request(c.judge, c.ask, "") for c in plan.checks if c.judge]
    for turn in plan.stops:
        for question in plan.questions:
            yield speaker.model, prompt + history[turn] + _size(question), answer
        for brief in briefs:
            yield plan.judge, tokens.count_request(brief) + answer, VERDICT_TOKENS


def _prompt(speaker: Speaker) -> int:
    persona = speaker.persona
    examples = (text for example in persona.examples for text in (example.user, example.assistant))
    lore = (entry.content for entry in persona.lore.entries if entry.constant)
    return _size(persona.system, persona.greeting, persona.reminder, *examples, *lore)


def _reply(speaker: Speaker) -> int:
    return min(speaker.max_tokens or REPLY_TOKENS, REPLY_TOKENS)


def _size(*texts: str) -> int:
    return sum(tokens.count_message(text) for text in texts if text)
