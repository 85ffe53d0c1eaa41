"""axe's WCAG A and AA rules, on every page."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from duologue.scenes.session import SceneSession
from tests.browser.chatting import lines, stored_chat
from tests.lab.checks.support import finish, plan_for
from tests.lab.experiments.support import SALE, run
from tests.support.browser import settle

RULES = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], "resultTypes": ["violations"]}


def test_no_page_breaks_a_rule(app, page):
    workspace = app.workspace
    scene = SceneSession.new(workspace, SALE)
    scene.save()
    ends = {
        stored_chat(workspace, ["Hi", "| a |\n|---|\n| b |\n\n```py\nx = 1\n```"]): lines(
            page
        ).last,
        "/duet": page.get_by_role("button", name="Start").last,
        f"/duet?c={scene.conversation.id}": lines(page).last,
        "/personas": page.get_by_text("Yoda").first,
        "/personas?p=host": lines(page).last,
        "/checks": page.get_by_role("button", name="Run checks"),
        f"/checks?run={finish(workspace, plan_for()).head.id}": page.get_by_text("The whole run"),
        "/experiments": page.get_by_text("Run 10 scenes"),
        f"/experiments?experiment={run(workspace).head.id}": page.get_by_text(
            "The whole experiment"
        ),
        "/usage": page.get_by_text("Download CSV"),
        "/settings": page.get_by_text("Add a connection"),
    }
    broken = set()
    for path, end in ends.items():
        page.goto(app.url + path)
        expect(end).to_be_visible()
        settle(page)
        found = Axe().run(page, options=RULES).response["violations"]
        broken |= {
            (path[:12], rule["id"], node["html"][:150]) for rule in found for node in rule["nodes"]
        }

    assert not broken, "\n".join(map(str, sorted(broken)))
