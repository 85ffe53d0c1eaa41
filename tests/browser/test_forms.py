"""Buttons act on what is on screen, and what is typed is kept."""

import json

from playwright.sync_api import expect

from tests.browser.chatting import button, stored_chat, visit
from tests.support import until
from tests.support.browser import SlowLine


def prompt(page):
    return page.get_by_role("textbox", name="System prompt")


def choose_persona(page, name):
    page.get_by_role("combobox", name="Persona").fill(name)
    page.get_by_role("option", name=name).first.click()


def test_the_sidebars_buttons_take_a_prompt_that_was_typed_a_moment_before(app, page):
    visit(page, app.url + stored_chat(app.workspace, ["Hi", "Mrow"]))
    prompt(page).fill("You are an owl.")
    button(page, "Download").click()
    with page.expect_download() as arriving:
        page.get_by_role("button", name="JSON", exact=True).click()
    assert json.loads(arriving.value.path().read_text())["messages"][0]["content"] == (
        "You are an owl."
    )
    page.keyboard.press("Escape")

    prompt(page).fill("You are a wren.")
    button(page, "Save persona").click()
    page.get_by_role("dialog").get_by_role("button", name="Save").click()
    until(lambda: app.workspace.personas.all()[0].value.system == "You are a wren.")

    prompt(page).fill("You are a rook.")
    button(page, "New chat").click()
    expect(page).to_have_url(f"{app.url}/")
    expect(prompt(page)).to_have_value("You are a rook.")


def test_a_dialogs_button_waits_for_the_app_and_not_for_a_timer(app, own_page):
    page = own_page
    page.add_init_script(  # That of forms.js, for a run that fails, never ends.
        "const wait = setTimeout; setTimeout = (f, ms, ...r) => ms === 5000 || wait(f, ms, ...r)"
    )
    page.goto(f"{app.url}/checks")
    button(page, "Add a check").click()
    page.get_by_role("textbox", name="Text that it must contain").fill("green")
    button(page, "Save check").click()
    expect(page.get_by_text("contains “green”")).to_be_visible()


def test_a_download_that_is_pressed_as_the_page_reruns_arrives(app, own_page):
    page = own_page
    line = SlowLine(page)
    visit(page, app.url + stored_chat(app.workspace, ["Hi", "Mrow"]))
    with page.expect_download() as arriving, line:
        page.get_by_text("Don't remember this").click()
        line.wait_for_run()
        button(page, "Download").click()
        page.get_by_role("button", name="Markdown", exact=True).click()
    assert "Mrow" in arriving.value.path().read_text()


def test_a_prompt_and_settings_survive_a_reload_and_another_persona(app, page):
    visit(page, app.url)
    prompt(page).fill("You are half a")
    page.reload()
    expect(prompt(page)).to_have_value("You are half a")
    page.get_by_role("textbox", name="Reply limit").fill("77")

    choose_persona(page, "Cat")
    expect(prompt(page)).not_to_have_value("You are half a")
    page.get_by_text("Also sent: examples").click()
    button(page, "Clear the examples").dblclick()
    expect(page.get_by_text("Also sent: reminder")).to_be_visible()
    button(page, "Undo").click()
    expect(page.get_by_text("Also sent: examples, reminder")).to_be_visible()

    prompt(page).fill("You are my own cat.")
    choose_persona(page, "Assistant")
    expect(prompt(page)).not_to_have_value("You are my own cat.")
    expect(page.get_by_role("textbox", name="Reply limit")).to_have_value("77")
    button(page, "Undo").click()
    expect(prompt(page)).to_have_value("You are my own cat.")
