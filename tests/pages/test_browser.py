import re
import socket
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from kubewake import Lake
from kubewake.api.shared_results import SharedResults
from kubewake.web.app import create_app
from tests.harness import wait_for
from tests.pages.stories import END
from tests.story import Story, stamp

WEB = "shop/Deployment/web"


@contextmanager
def served(lake):
    server = uvicorn.Server(uvicorn.Config(create_app(lake), log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_for(lambda: server.started, "the server")
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture(scope="module")
def address(answers):
    with served(answers) as url:
        yield url


@pytest.fixture
def new_page(browser):
    """Opens a page for a server. The test fails if the page logs anything, or asks anything of another address."""
    noise = []
    with ExitStack() as contexts:

        def opened(url, **options):
            page = contexts.enter_context(browser.new_context(base_url=url, **options)).new_page()
            page.set_default_timeout(60_000)
            for event in ("console", "pageerror", "dialog"):
                page.on(event, noise.append)
            page.on("request", lambda request: request.url.startswith(url) or noise.append(request.url))
            return page

        yield opened
    assert noise == []


def tab_to(page, element):
    for _ in range(40):
        page.keyboard.press("Tab")
        if element.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"the Tab key does not reach {element}")


def test_the_keyboard_leads_from_the_list_to_a_copied_command_and_to_a_search(new_page, address):
    page = new_page(address, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/")
    tab_to(page, page.get_by_role("link", name=WEB))
    with page.expect_navigation():
        page.keyboard.press("Enter")

    step = page.locator(".code", has_text="logs")
    tab_to(page, step.get_by_role("button"))
    page.keyboard.press("Enter")
    expect(step.get_by_role("button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == step.locator("pre").text_content()

    with page.expect_navigation():
        page.keyboard.type("/n2\n")
    expect(page.get_by_role("link", name="Node/n2")).to_be_visible()


def test_no_page_is_wider_than_a_phone(new_page, address):
    page = new_page(address, viewport={"width": 360, "height": 700})
    page.goto("/")
    findings = page.locator("a.name").evaluate_all("links => links.map(link => link.pathname)")
    objects = ["/objects?q=web", f"/objects/default/{WEB}"]
    for path in ("/", *findings, *objects, "/changes", "/sql", "/status"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path

    page.keyboard.press("/")  # there is no room for the search field
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_local_time_and_the_theme_last_from_page_to_page(new_page, address):
    page = new_page(address, timezone_id="Asia/Kolkata", color_scheme="light")
    page.goto("/")
    page.get_by_role("button", name="Times in UTC").click()
    page.get_by_label("Light or dark").click()
    with page.expect_navigation():
        page.get_by_role("link", name=WEB).click()

    expect(page.locator("#answer time")).to_have_text("2025-03-10 17:40:00+05:30")
    expect(page.locator(".axis").first).to_contain_text("17:45")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    page.get_by_role("button", name="Local times").click()
    expect(page.locator("#answer time")).to_have_text("2025-03-10 12:10:00Z")


def test_a_drag_across_a_chart_zooms(new_page, address):
    page = new_page(address)
    page.goto(f"/objects/default/{WEB}?since={stamp(0)}&until={stamp(1200)}")
    lane = page.locator(".lane > svg").first
    lane.scroll_into_view_if_needed()
    box = lane.bounding_box()
    for share, action in ((0.275, page.mouse.down), (0.775, page.mouse.up)):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + 30)
        action()

    page.wait_for_url(re.compile("12%3A05"))
    assert parse_qs(urlsplit(page.url).query)["until"][0].startswith("2025-03-10T12:15:")


def test_a_finding_does_not_wait_for_its_charts(new_page, answers, address, monkeypatch):
    allowed, history = threading.Event(), Lake.history
    [finding] = answers.findings(since="24h", namespace="shop").findings
    monkeypatch.setattr(answers, "_reads", SharedResults(at_once=1, kept=1))
    monkeypatch.setattr(Lake, "history", lambda *given: allowed.wait(60) and history(*given))
    monkeypatch.setattr("kubewake.web.pages.page.PATIENCE_SECONDS", 0)
    page = new_page(address)
    page.goto(f"/findings/{finding.id}")

    expect(page.locator("#answer")).to_contain_text("images.example/web:2")
    expect(page.get_by_role("status")).to_contain_text("are being drawn")
    allowed.set()
    expect(page.get_by_role("figure", name="Pods ready against wanted")).to_be_visible()
    expect(page.get_by_role("status")).to_have_count(0)


def test_the_list_refreshes_itself_keeps_what_was_typed_and_says_when_it_cannot(new_page, tmp_path):
    with served(tmp_path / "lake") as url:
        page = new_page(url)
        page.clock.install()
        page.goto("/")
        page.get_by_label("Namespace").fill("sho")

        def refresh_until(is_shown, what):
            wait_for(lambda: is_shown() or page.clock.fast_forward(10_000), what, 120, interval=0.3)

        story = Story()
        story.node_down(100, story.nodes(2)[0])
        story.watched(tmp_path / "lake", END)
        refresh_until(page.get_by_role("link", name="Node/n1").is_visible, "the incident")
        assert page.title().startswith("1 ongoing incident")
        expect(page.get_by_label("Namespace")).to_have_value("sho")

        page.route("/", lambda route: route.fulfill(content_type="text/html", body="<p>A proxy's sign-in page"))
        refresh_until(page.get_by_text("This page could not refresh itself").is_visible, "the warning")
