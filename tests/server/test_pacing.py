import pytest

from duologue.server.pacing import LONGEST_REST, REDRAW_SECONDS, RedrawQueue, TimeShare


def test_a_page_alone_is_redrawn_at_once_however_often_it_is_out_of_date():
    queue = RedrawQueue()

    assert {queue.wait("page", tick / 100) for tick in range(100)} == {0}


def test_pages_that_are_out_of_date_together_take_turns_and_keep_them():
    queue = RedrawQueue()
    turns = pytest.approx([0, REDRAW_SECONDS, 2 * REDRAW_SECONDS])

    assert [queue.wait(page, 10) for page in "abc"] == turns
    assert [queue.wait(page, 10) for page in "abc"] == turns
    assert queue.wait("c", 11) == 0


def test_the_rest_grows_with_the_work_up_to_a_limit_and_a_lull_wipes_it():
    share = TimeShare()

    rests = [share.rest(at / 1000, (at + 1) / 1000) for at in range(100)]

    assert rests[:2] + rests[-1:] == pytest.approx([0.004, 0.008, LONGEST_REST])
    assert share.rest(1, 1.001) == pytest.approx(0.004)


def test_work_that_may_run_ahead_rests_only_once_it_has_gone_on():
    share = TimeShare(ahead=1)

    rests = [share.rest(at / 100, (at + 1) / 100) for at in range(100)]

    assert not any(rests[:24])
    assert rests[-1] == pytest.approx(LONGEST_REST)
