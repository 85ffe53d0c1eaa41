"""The usage ledger as tables: totals, a conversation turn by turn, and a spreadsheet."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, tzinfo

import pandas as pd

from duologue.formats.text import spreadsheet
from duologue.store import LedgerRow, Totals
from duologue.store.ledger import LAST_SECOND, Ledger

#: What a call's tokens are split into, in the order that a chart stacks them.
PARTS = ("Resent input", "New input", "Output")

#: A longer conversation is charted with several turns to a bar.
BARS = 120

_TYPES = {
    **dict.fromkeys(("input_tokens", "output_tokens", "reasoning_tokens"), "int64"),
    **dict.fromkeys(("created", "cost"), "float64"),
    **dict.fromkeys(("estimated", "imported"), "bool"),
}
_SHEET = {
    "time": "time",
    "conversation": "conversation_id",
    "title": "title",
    "kind": "kind",
    "name": "persona",
    "model": "model",
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_tokens": "cached_tokens",
    "reasoning_tokens": "reasoning_tokens",
    "estimated": "tokens_are_estimated",
    "cost": "estimated_cost_usd",
}


def table(calls: Iterable[LedgerRow], zone: tzinfo) -> pd.DataFrame:
    """A row for each call, with its `time` in the given zone."""
    frame = pd.DataFrame(calls, columns=LedgerRow._fields).astype(_TYPES)
    seconds = frame["created"].clip(0, LAST_SECOND).astype("int64")
    time = pd.to_datetime(seconds, unit="s", utc=True).dt.tz_convert(zone)
    return frame.assign(time=time)


def spent(frame: pd.DataFrame) -> pd.DataFrame:
    """The calls made by Duologue, without those that came in another app's file."""
    return frame[~frame["imported"]]


def totals(ledger: Ledger, by: str, zone: tzinfo, since: float = 0) -> dict[str, Totals]:
    """What was spent for each "model" or "name", largest first, or each "day", latest first."""
    if by != "day":
        sums = ledger.sums(by, since=since)
        return dict(sorted(sums.items(), key=lambda item: -item[1].input_tokens))
    days = defaultdict(list)
    for start, part in sorted(ledger.sums("time", since=since).items(), reverse=True):
        days[f"{datetime.fromtimestamp(max(start, 86_400), zone):%Y-%m-%d}"].append(part)
    return {day: combined(parts) for day, parts in days.items()}


def combined(parts: Iterable[Totals]) -> Totals:
    whole = Totals(*map(sum, zip(*parts, strict=True)))  # type: ignore[arg-type]
    return whole._replace(estimated=bool(whole.estimated))


def by_turn(frame: pd.DataFrame) -> pd.DataFrame:
    """One conversation's calls, numbered as `turn`, with their tokens split into PARTS.

    Input counts as resent up to the size of the same speaker's last request and its answer.
    """
    seen = frame["input_tokens"] + frame["output_tokens"] - frame["reasoning_tokens"]
    before = seen.groupby([frame["name"], frame["kind"]]).shift(fill_value=0)
    resent = before.clip(0, frame["input_tokens"])
    parts = (resent, frame["input_tokens"] - resent, frame["output_tokens"])
    return frame.assign(turn=range(1, len(frame) + 1), **dict(zip(PARTS, parts, strict=True)))


def bars(turns: pd.DataFrame) -> pd.DataFrame:
    """At most BARS bars. A row has one `part`: its mean `tokens` a turn, and its `total` so far."""
    step = -(-len(turns) // BARS)
    groups = turns.groupby((turns["turn"].to_numpy() - 1) // step)
    each = pd.DataFrame({"turn": groups["turn"].max(), "estimated": groups["estimated"].any()})
    return pd.concat(
        each.assign(
            part=part,
            order=order,
            tokens=groups[part].mean().round(),
            total=groups[part].sum().cumsum(),
        )
        for order, part in enumerate(PARTS)
    )


def to_csv(frame: pd.DataFrame) -> bytes:
    """A row for each call. An unknown price is a blank cell."""
    sheet = frame.assign(time=frame["time"].map(pd.Timestamp.isoformat))[list(_SHEET)].astype(
        object
    )
    rows = sheet.where(sheet.notna(), None).itertuples(index=False)
    return spreadsheet.dumps(_SHEET.values(), rows)
