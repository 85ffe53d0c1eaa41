"""Macros, as the card specification and SillyTavern define them."""

from datetime import datetime, timedelta

import pytest

from duologue.domain import macros

NOW = datetime.fromisoformat("2026-03-05T14:07+01:00")


def expand(text, **more):
    return macros.expand(text, **{"char": "Ann", "user": "Bob", "now": NOW} | more)


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("{{Char}}, <BOT>, <CHAR>, {{ user }}, <USER>", "Ann, Ann, Ann, Bob, Bob"),
        ('{"to": {{user}}} {{{char}}}', '{"to": Bob} {Ann}'),
        ("a{{// never tell {{user}} {this} }}{{comment: x}}{{hidden_key:y}}b", "ab"),
        ("{{reverse:ab{{user}}}} {{roll:d1}} {{random:a\\,b}} {{pick::x::x}}", "boBba 1 a,b x"),
        ("{{roll:3d1+2}} {{roll 1}} {{roll::2D1 - 1}}", "5 1 1"),
        ("{{time}} on {{weekday}}, {{date}}", "2:07 PM on Thursday, March 5, 2026"),
        (
            "{{isodate}} {{isotime}} {{time_UTC-4}} {{time::UTC+0}}",
            "2026-03-05 14:07 9:07 AM 1:07 PM",
        ),
        ("a{{newline}}b\n\n{{trim}}\nc{{noop}}", "a\nbc"),
        ("{{setvar::who::{{user}}}}", "{{setvar::who::Bob}}"),
    ],
)
def test_macros_are_filled_in(text, expanded):
    assert expand(text) == expanded


@pytest.mark.parametrize(
    "text",
    [
        "{{ .System }} {{roll:d0}} {{random}} {{comment}} {{}} <CHR> {{user",
        "Each letter comes inside <user> tags.",
        "<USER>Where is my parcel?</USER>",
        pytest.param("{{" * 100_000 + "{{a " * 100_000 + "\n" * 100_000, id="unclosed"),
    ],
)
def test_other_text_is_sent_as_written(text):
    assert expand(text) == text


@pytest.mark.parametrize(
    ("macro", "outcomes"),
    [
        ("{{pick::Hello,Hi,Hey}}", {"Hello", "Hi", "Hey"}),
        ("{{random::a, b::c}}", {"a, b", "c"}),
        ("{{random:{{char}} waves,{{user}} waves}}", {"Ann waves", "Lee, {{char}} waves"}),
        ("{{random:{{pick:a,b}},c}}", {"a", "b", "c"}),
        ("{{roll:2d2+1}}", {"3", "4", "5"}),
    ],
)
def test_chance_gives_each_outcome_and_no_other(macro, outcomes):
    assert {expand(macro, user="Lee, {{char}}", seed=str(n)) for n in range(50)} == outcomes


def test_random_follows_the_turn_and_pick_does_not():
    assert {expand("{{random:a,b}}", turn=n) for n in range(30)} == {"a", "b"}
    assert len({expand("{{pick:a,b}}", turn=n) for n in range(30)}) == 1


def test_the_clock_stands_still_between_close_requests():
    now = macros.clock()
    earlier = max(now - timedelta(minutes=5), now.replace(hour=0, minute=0))
    assert macros.clock(earlier) == earlier
    assert macros.clock(now - timedelta(hours=1)) >= now


def test_unknown_macros_are_named():
    assert macros.unknown("{{getvar::x}} {{user}} {{idle_duration}}") == ["getvar", "idle_duration"]
