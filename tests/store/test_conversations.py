import secrets

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duologue.domain.conversation import Speaker
from duologue.domain.message import Message
from duologue.domain.parts import text_parts
from duologue.errors import NotFoundError, StoreError
from duologue.store import terms
from tests.store.samples import CAT, chat, loaded, reply, stored, texts


def test_a_conversation_comes_back_as_it_went_in(store):
    whole = chat("Hello", title="Greetings", user_name="Ann", extra={"from": [1, {"a": None}]})
    question = whole.tip
    first = whole.add(reply(question, reasoning="Hm.", pinned=True, extra={"rating": 1.5}))
    whole.add(reply(question, "Purr.", status="stopped"), show=False)
    whole.prompts[CAT.fingerprint()] = CAT

    assert store.conversations.create(whole) == 1

    back, revision = store.conversations.load(whole.id)
    assert (back.model_dump(), revision) == (whole.model_dump(), 1)
    assert [m.text for m in back.versions(back.get(first.id))] == ["Miaow.", "Purr."]


def test_any_text_round_trips_and_any_query_is_answered(store):
    @settings(derandomize=True, max_examples=30, deadline=None, database=None)
    @given(
        st.text(st.characters(codec="utf-8") | st.sampled_from("\0\uffff01'\"\\*:"), max_size=40)
    )
    def check(text):
        word = secrets.token_hex(4)
        whole = chat(id=word + text, title=f"{word} {text}", extra={text: text})
        whole.add(reply(None, text, id=f"m{text}", name=text))
        store.conversations.create(whole)
        assert loaded(store, whole).model_dump() == whole.model_dump()
        assert whole.id in [found.id for found in store.conversations.search(word, 5)]
        found = [found.id for found in store.conversations.search(text, 200)]
        assert (whole.id in found) == bool(terms.of_query(text))

    check()


def test_half_a_surrogate_pair_is_replaced_and_the_rest_is_kept(store):
    whole = stored(store, "Hi")
    broken = reply(whole.tip, "cut \ud83d here \ud83d\ude00", name="\udc00")
    fields = {"title": "a\ud800", "user_name": "b\ud800"}

    store.conversations.save(whole.id, messages=[broken], fields=fields)

    back = loaded(store, whole)
    assert back.get(broken.id).text == "cut \ufffd here 😀"
    assert (back.title, back.user_name) == ("a\ufffd", "b\ufffd")


def test_a_save_changes_only_what_it_names(store):
    whole = stored(store, "Hi", title="Old")
    answer = reply(whole.tip)
    speakers = {"a": Speaker(persona=CAT, model="ollama:big", temperature=0.0)}
    save = store.conversations.save

    assert save(whole.id, fields={"title": "New"}) == 2
    assert save(whole.id, messages=[answer], prompts={"p": CAT}, fields={"tip": answer.id}) == 3
    assert save(whole.id, prompts={"p": CAT}, fields={"speakers": speakers}) == 4

    back = loaded(store, whole)
    assert (back.title, back.tip, back.speakers) == ("New", answer.id, speakers)
    assert back.prompts == {"p": CAT}
    assert store.conversations.revision(whole.id) == 4


def test_a_reply_saved_again_keeps_its_place_and_a_pin_set_meanwhile(store):
    whole = stored(store, "Hi")
    running = reply(whole.tip, "Mi", status="interrupted")
    store.conversations.save(whole.id, messages=[running])
    store.conversations.save(whole.id, messages=[reply(running.id, "Later")])
    store.conversations.pin(whole.id, running.id, True)

    running.parts, running.status = text_parts("Miaow."), "complete"
    store.conversations.save(whole.id, messages=[running])

    back = loaded(store, whole).get(running.id)
    assert (back.status, back.pinned) == ("complete", True)
    assert texts(store, whole) == ["Hi", "Miaow.", "Later"]


def test_deleting_messages_takes_descendants_that_the_caller_never_saw(store):
    whole = stored(store, "one", "two", "three")
    one, two, three = whole.messages
    elsewhere = reply(three, "four")
    store.conversations.save(whole.id, messages=[elsewhere, reply(elsewhere.id), reply(one, "2b")])

    assert store.conversations.delete_messages(whole.id, [two, three], one) == 3

    assert texts(store, whole) == ["one", "2b"]
    assert loaded(store, whole).tip == one


def test_nothing_is_built_on_a_deleted_message(store):
    whole = stored(store, "one", "two")
    one, two = whole.messages
    conversations = store.conversations
    revision = conversations.delete_messages(whole.id, [two], one)

    for attempt in (
        lambda: conversations.save(whole.id, messages=[reply(one), reply(two)]),
        lambda: conversations.save(whole.id, fields={"tip": two, "title": "Changed"}),
        lambda: conversations.pin(whole.id, two, True),
        lambda: conversations.delete_messages(whole.id, [one], two),
    ):
        with pytest.raises(NotFoundError, match="has been deleted"):
            attempt()

    assert (texts(store, whole), conversations.revision(whole.id)) == (["one"], revision)


def test_a_late_save_does_not_bring_back_a_deleted_conversation(store):
    whole = stored(store, "Hi")
    store.conversations.delete(whole.id)

    with pytest.raises(NotFoundError):
        store.conversations.save(whole.id, messages=[Message(speaker="user")])

    assert not store.conversations.exists(whole.id)


def test_creating_never_overwrites(store):
    first, other = stored(store, "first"), chat("other")

    with pytest.raises(StoreError, match="already stored"):
        store.conversations.create(chat("second", id=first.id))
    created = store.conversations.create_many([chat("third", id=first.id), other, other])

    assert created == [other.id]
    assert texts(store, first) == ["first"]


def test_the_list_goes_by_the_newest_message(store):
    old, middle = stored(store, title="old", created=1), stored(store, title="middle", created=2)
    duet = chat(title="duet", created=3)
    duet.kind, duet.speakers["b"] = "duet", duet.speakers["a"]
    store.conversations.create(duet)
    store.conversations.save(old.id, messages=[Message(speaker="user", text="Back again")])
    store.conversations.save(middle.id, fields={"title": "renamed"})

    def titles(*args, **options):
        return [listing.title for listing in store.conversations.recent(*args, **options)]

    assert titles(9) == ["old", "duet", "renamed"]
    assert titles(1, offset=1) == ["duet"]
    assert titles(9, kind="chat") == ["old", "renamed"]


def test_an_id_is_no_use_to_another_owner(store, stranger):
    mine = stored(store, "private words", title="Mine")
    store.conversations.save(mine.id, messages=[reply(mine.tip)])
    theirs = stranger.conversations

    for attempt in (
        lambda: theirs.load(mine.id),
        lambda: theirs.revision(mine.id),
        lambda: theirs.save(mine.id, fields={"title": "Taken"}),
        lambda: theirs.pin(mine.id, mine.tip, True),
        lambda: theirs.delete_messages(mine.id, [mine.tip], None),
        lambda: theirs.delete(mine.id),
    ):
        with pytest.raises(NotFoundError):
            attempt()
    assert theirs.recent(9) == theirs.search("private", 9) == []
    assert stranger.usage.rows() == stranger.usage.rows(mine.id) == []
    assert stranger.usage.totals(mine.id).replies == 0

    stored(stranger, "the same id", id=mine.id)
    theirs.delete(mine.id)
    assert texts(store, mine) == ["private words", "Miaow."]
