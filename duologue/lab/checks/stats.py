"""Pass rates, how sure they are, and what a comparison may claim.

Answers are often not independent of each other. An interval is therefore worked out for the number
of independent answers that the real ones are worth.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from duologue.lab import rules
from duologue.lab.checks.results import Answer, CheckResults
from duologue.lab.statistics import RISK, share_interval

#: How many conversations' evidence it takes to weigh as much as the starting assumption, which is
#: that the answers within one conversation all stand or fall together.
_DOUBT = 3


@dataclass(frozen=True)
class Rate:
    passed: int
    failed: int
    undecided: int
    worth: float  # As independent answers.

    @property
    def decided(self) -> int:
        return self.passed + self.failed

    @property
    def share(self) -> float | None:
        return self.passed / self.decided if self.decided else None

    def interval(self, risk: float = RISK) -> tuple[float, float]:
        return (0, 1) if self.share is None else share_interval(self.share, self.worth, risk)


@dataclass(frozen=True)
class Comparison:
    winner: int | None
    text: str


def rate(results: CheckResults, answers: Sequence[Answer]) -> Rate:
    """The pass rate of some of one variant's answers."""
    return _rate(results, answers, bool(answers) and repeats_itself(results, answers[0].variant))


def by_turn(results: CheckResults, variant: int) -> dict[int, Rate]:
    turns = defaultdict(list)
    for answer in results.select(variant=variant):
        turns[answer.turn].append(answer)
    fixed = repeats_itself(results, variant)
    return {turn: _rate(results, turns[turn], fixed) for turn in sorted(turns)}


def conversations(results: CheckResults, variant: int) -> Rate:
    """How many of a variant's samples broke no rule from beginning to end."""
    plan, samples = results.plan, defaultdict(list)
    for answer in results.select(variant=variant):
        samples[answer.sample].append(answer.outcome)
    whole = len(plan.stops) * len(plan.asked) + plan.turns * len(plan.standing)
    verdicts = Counter(
        rules.overall(found if len(found) == whole else [*found, "no result"])
        for found in samples.values()
    )
    passed, failed = verdicts["pass"], verdicts["fail"]
    return Rate(passed, failed, verdicts["no result"], passed + failed)


def repeats_itself(results: CheckResults, variant: int) -> bool:
    """Whether asking again tells nothing new: at temperature 0, or a default that acts like it."""
    temperature = results.plan.variants[variant].speaker.temperature
    if temperature is not None:
        return temperature == 0
    replies = {(a.turn, a.question, a.text) for a in results.select(variant=variant) if not a.error}
    return len(replies) == len({reply[:2] for reply in replies})


def fell(results: CheckResults, variant: int) -> bool:
    """Whether the last turn's pass rate is below the first's. That may be chance."""
    shares = [r.share for r in by_turn(results, variant).values() if r.share is not None]
    return bool(shares) and shares[-1] < shares[0]


def compare(results: CheckResults) -> Comparison:
    """Name a winner only if its interval lies wholly above every other's.

    The intervals are widened for the number of pairs, and cover only the questions, turns and
    samples at which every variant has a result.
    """
    labels = [variant.label for variant in results.plan.variants]
    decided = [answer for answer in results.answers if answer.outcome != "no result"]
    places = Counter(map(_place, decided))
    shared = [answer for answer in decided if places[_place(answer)] == len(labels)]
    if not shared:
        return Comparison(None, "No comparison: no question has a result from every variant.")
    everyone = range(len(labels))
    rates = [rate(results, [a for a in shared if a.variant == at]) for at in everyone]
    bounds = [r.interval(RISK / math.comb(len(labels), 2)) for r in rates]
    beaten = [[other for other in everyone if bounds[at][0] > bounds[other][1]] for at in everyone]
    best = max(everyone, key=lambda at: (len(beaten[at]), rates[at].passed))

    scope = "on these questions"
    if len(shared) < len(decided):
        scope = f"on the {len(shared) // len(labels):,} answers each that all have a result for"
    if len(beaten[best]) == len(labels) - 1:
        return Comparison(
            best, f"“{labels[best]}” does best {scope}, by more than chance explains."
        )
    if beaten[best]:
        behind = " and ".join(f"“{labels[other]}”" for other in beaten[best])
        return Comparison(None, f"No clear winner, but “{labels[best]}” beats {behind} {scope}.")
    if len({r.passed for r in rates}) == 1:
        return Comparison(None, f"No winner: the pass rates are the same {scope}.")
    advice = "More samples may settle it."
    if results.plan.samples > 1 and any(repeats_itself(results, at) for at in everyone):
        advice = "Repeats that cannot differ count once, so add checks or raise the temperature."
    return Comparison(None, f"No clear winner: {scope}, chance is not ruled out. {advice}")


def _place(answer: Answer) -> tuple[int, int, int]:
    return answer.sample, answer.turn, answer.question


def _rate(results: CheckResults, answers: Sequence[Answer], fixed: bool) -> Rate:
    decided = [answer for answer in answers if answer.outcome != "no result"]
    worth = float(len(decided))
    if fixed:
        worth = len({answer.question for answer in decided})
    if results.plan.partner and any(answer.turn for answer in decided):
        conversations = defaultdict(list)
        for answer in decided:
            conversations[answer.sample].append(answer.outcome == "pass")
        worth = min(worth, _worth_of_groups(conversations.values()))
    passed = sum(answer.outcome == "pass" for answer in decided)
    return Rate(passed, len(decided) - passed, len(answers) - len(decided), worth)


def _worth_of_groups(groups: Iterable[list[bool]]) -> float:
    """A group counts as one answer, or as more where the groups are seen to agree."""
    shares = [fmean(group) for group in groups]
    count, widest = len(shares), fmean(shares) * (1 - fmean(shares))
    spread = min(variance(shares) / widest, 1) if count > 1 and widest else 0
    return count * (_DOUBT + count - 1) / (_DOUBT + (count - 1) * spread)
