import csv
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.store.samples import chat, receipt, reply

EVENING = datetime(2024, 3, 1, 20, tzinfo=UTC).timestamp()


def test_the_page_charts_a_conversation_and_totals_the_rest(app, new_page, workspace):
    page = new_page(timezone_id="Asia/Tokyo")
    page.goto(f"{app.url}/usage")
    expect(page.get_by_text("Nothing to count yet")).to_be_visible()

    growing, old = chat(title="Growing"), chat(title="Old")
    for sent in (100, 200, 300):
        growing.add(reply(growing.tip, receipt=receipt(sent, 50)))
    unpriced = receipt(1000, 7, cost=None, model="lab:own", estimated=True)
    old.add(reply(None, name="=:red[Dog]", receipt=unpriced, created=EVENING))
    workspace.store.conversations.create_many([growing, old])
    page.reload()

    figures = page.get_by_test_id("stMetricValue")
    expect(figures).to_have_text(["3", "600", "150", "~$1.50"])
    expect(page.get_by_text("About 67% of the input had been sent before")).to_be_visible()
    resent = page.get_by_test_id("stVegaLiteChart").first.locator('[aria-label*="part: Resent"]')
    expect(resent).to_have_count(3)
    for bar, tokens in zip(resent.all(), (0, 150, 250), strict=True):
        assert f"tokens: {tokens};" in bar.get_attribute("aria-label")

    page.get_by_text("All time").click()
    expect(figures).to_have_text(["4", "~1,600", "~157", "~$1.50 or more"])
    for tab, first in (("model", "lab:own"), ("persona", "=:red[Dog]"), ("day", "2024-03-02")):
        page.get_by_role("tab", name=f"By {tab}").click()
        cells = page.get_by_role("row").filter(has_text=first).get_by_role("cell")
        expect(cells).to_have_text([first, "1", "~1,000", "~7", "Unknown"])

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["persona"] for row in rows] == ["'=:red[Dog]", "Cat", "Cat", "Cat"]
