import pytest

from duologue.server.pacing import FRAME_SECONDS, LONGEST_REST, REDRAW_SECONDS, Pacer


def test_a_page_alone_is_redrawn_at_once_however_often_it_is_out_of_date():
    pacer = Pacer()

    assert {pacer.redraw("page", tick / 100) for tick in range(100)} == {0}


def test_pages_that_are_out_of_date_together_take_turns_and_keep_them():
    pacer = Pacer()
    turns = pytest.approx([0, REDRAW_SECONDS, 2 * REDRAW_SECONDS])

    assert [pacer.redraw(page, 10) for page in "abc"] == turns
    assert [pacer.redraw(page, 10) for page in "abc"] == turns
    assert pacer.redraw("c", 11) == 0


def test_text_is_sent_less_often_only_while_many_feeds_are_sending():
    pacer = Pacer()

    rests = [pacer.rest(at / 1000, (at + 1) / 1000) for at in range(100)]

    assert rests[0] == FRAME_SECONDS < rests[30] < rests[-1] == pytest.approx(LONGEST_REST)
    assert pacer.rest(1, 1.001) == FRAME_SECONDS
