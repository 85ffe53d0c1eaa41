import csv
import io
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from duologue.library import usage
from duologue.store import Call

EVENING = datetime(2026, 3, 1, 20, tzinfo=UTC).timestamp()
CALL = Call("c", "Title", EVENING, "reply", "Cat", "openai:small", 100, 10, 0, 0, False, 0.5, False)


def table(*changes, zone=UTC):
    return usage.table([CALL._replace(**change) for change in changes], zone)


def test_an_unknown_price_is_never_zero_and_an_estimate_marks_its_total():
    calls = table(
        {},
        {"cost": None, "estimated": True},
        {"model": "lab:own", "cost": None},
        {"model": "ollama:free", "cost": 0.0},
        {"model": "other app", "imported": True},
    )

    sums = usage.totals(usage.spent(calls), "model")

    assert sums.loc["openai:small"].tolist() == [2, 200, 20, True, 0.5, 1]
    assert sums["cost"].isna().to_dict() == {
        "lab:own": True,
        "ollama:free": False,
        "openai:small": False,
    }


def test_days_are_the_viewers_and_an_absurd_time_does_no_harm():
    calls = table({}, {"created": EVENING - 6 * 3600}, zone=ZoneInfo("Asia/Tokyo"))

    assert usage.totals(calls, "day").index.tolist() == [date(2026, 3, 1), date(2026, 3, 2)]
    assert len(usage.totals(table({"created": 1e300}, {"created": -1e300}), "day")) == 2


def test_each_speakers_input_is_split_into_resent_and_new():
    turns = usage.by_turn(
        table(
            {"input_tokens": 100, "output_tokens": 30, "reasoning_tokens": 20},
            {"input_tokens": 70, "name": "Dog"},
            {"input_tokens": 125},
            {"input_tokens": 125},  # Regenerated.
        )
    )

    assert turns[list(usage.PARTS)].to_numpy().tolist() == [
        [0, 100, 30],
        [0, 70, 10],
        [110, 15, 10],
        [125, 0, 10],
    ]


def test_a_long_conversation_has_few_bars_which_still_add_up():
    bars = usage.bars(usage.by_turn(table(*[{}] * 1001)))

    assert bars["turn"].nunique() <= usage.BARS
    assert bars[bars["turn"] == 1001]["total"].sum() == 1001 * 110
    assert set(bars.groupby("turn")["tokens"].sum()) == {110}


def test_no_cell_of_the_spreadsheet_runs_as_a_formula():
    calls = table({"title": "=1+1", "name": "@cmd", "model": "+x", "cost": None}, {"title": None})

    first, second = csv.DictReader(io.StringIO(usage.to_csv(calls).decode("utf-8-sig")))

    assert (first["title"], first["persona"], first["model"]) == ("'=1+1", "'@cmd", "'+x")
    assert (first["estimated_cost_usd"], second["estimated_cost_usd"]) == ("", "0.5")
    assert (second["time"], second["title"]) == ("2026-03-01T20:00:00+00:00", "")
    assert second["input_tokens"] == "100"
