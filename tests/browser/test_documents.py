"""A persona's Documents tab."""

from playwright.sync_api import expect

from duologue.domain.persona import Persona
from tests.engine.test_grounding import ROOMS
from tests.tools.samples import SCAN, pdf


def drop(page, files):
    uploads = [
        {"name": name, "mimeType": "application/octet-stream", "buffer": data}
        for name, data in files.items()
    ]
    page.locator("input[type=file]").set_input_files(uploads)


def test_documents_are_added_searched_replaced_removed_and_saved(app, page):
    personas = app.workspace.personas
    id = personas.save(Persona(name="Host", system="Answer guests.")).id
    page.goto(f"{app.url}/personas?p={id}")
    page.get_by_role("tab", name="Documents").click()
    files = {"rooms.md": ROOMS.encode(), "menu.pdf": pdf("Soup 4", SCAN), "old.pdf": pdf(SCAN)}
    drop(page, files)
    expect(page.get_by_text("old.pdf: It is a scan")).to_be_visible()
    expect(page.get_by_text("Page 2 is a scan")).to_be_visible()

    page.get_by_label("Try a question").fill("Soup?")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Soup 4")).to_be_visible()
    drop(page, {"menu.pdf": pdf("Soup 5")})
    page.get_by_role("button", name="Replace it").click()
    expect(page.get_by_text("Soup 5")).to_be_visible()
    expect(page.get_by_text("Soup 4")).to_be_hidden()

    page.get_by_role("button", name="Remove rooms.md").click()
    expect(page.get_by_text("Removed rooms.md.")).to_be_visible()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("version 2")).to_be_visible()
    [menu] = personas.get(id).documents
    assert menu.name == "menu.pdf"
    assert b"%PDF" in app.workspace.store.blobs.get(menu.blob)
