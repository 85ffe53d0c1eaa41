"""From a scenario to a chart to one transcript."""

import itertools
import threading

from playwright.sync_api import expect

from duologue.scenes.session import SceneSession
from tests.browser.chatting import act, button, lines
from tests.browser.test_duet import choose
from tests.lab.experiments.support import SALE
from tests.support.scripted import Reply


def test_an_experiment_is_run_resumed_after_a_restart_charted_and_read(
    app, start_app, page, scripted
):
    turns = itertools.count()

    def respond(messages):
        if "dialogue" in messages[0]["content"]:
            return '{"evidence": "", "answer": "no"}'
        if next(turns) == 6:
            return Reply("Hm, well", hold=threading.Event())
        cool = scripted.requests[-1].body["options"]["temperature"] < 0.5
        return f"DEAL at {200 if cool else 250}."

    scripted.respond, doomed = respond, start_app()
    page.goto(f"{doomed.url}/experiments")
    choose(page, "Add a setting to vary", "Buyer: temperature")
    expect(page.get_by_text("240 calls")).to_be_visible()
    button(page, "Run 20 scenes").click()
    expect(page.get_by_text("6 of 20 runs")).to_be_visible()

    doomed.kill()
    page.goto(f"{app.url}/experiments?{page.url.partition('?')[2]}")
    button(page, "Resume").click()
    page.get_by_role("radio", name="price").click()
    expect(page.get_by_text("it was highest with buyer.temperature = 1")).to_be_visible()
    assert len(scripted.requests) <= 20 * 3 + 2

    page.get_by_test_id("stVegaLiteChart").locator(".mark-symbol path").first.click(force=True)
    expect(lines(page).last).to_be_attached()
    expect(lines(page).filter(has_text="price: 2")).to_contain_text("DEAL at 2")


def test_runs_start_from_a_line_of_a_scene(app, page, scripted):
    app.workspace.choose_model("openai:scripted")
    scene = SceneSession.new(app.workspace, SALE)
    scene.say("b", "I have only buttons.")
    page.goto(f"{app.url}/duet?c={scene.conversation.id}")
    act(page, lines(page).filter(has_text="only buttons"), "Run 20 times from here")
    scripted.respond = lambda messages: "DEAL at 5."
    button(page, "Run 20 scenes").click()

    expect(page.locator(".results-table")).to_contain_text("20 of 20")
    assert all("only buttons" in str(request.messages) for request in scripted.requests)
