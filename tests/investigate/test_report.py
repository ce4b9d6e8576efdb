import html
import re
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

import kubewake
from kubewake.analytics.investigate import report
from tests.harness import in_process
from tests.story import Story, pinned_storm

MARKUP = "</script><img src=x onerror=alert(1)><b id=injected>'\"{{7*7}}"


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


@pytest.fixture(scope="module")
def visit(chromium):
    """Opens a file with the network off, and fails if the page logs, asks or requests anything."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        @contextmanager
        def opened(path, fragment="", **options):
            with browser.new_context(offline=True, **options) as context:
                page, noise = context.new_page(), []
                for event in ("console", "pageerror", "dialog"):
                    page.on(event, noise.append)
                page.on("request", lambda request: request.url.startswith(path.as_uri()) or noise.append(request.url))
                page.goto(path.as_uri() + fragment)
                yield page
                assert noise == []

        yield opened
        browser.close()


def test_the_demo_shows_each_kind_of_incident_and_ends_by_naming_its_report(demo_run):
    folder, output = demo_run
    detectors = re.findall(r"^(?:CRITICAL|WARNING) (\w+)", output, re.MULTILINE)
    assert sorted(detectors) == ["container_failure", "pending", "rejected_create", "skew", "storm"]
    assert (folder / output.split()[-1]).stat().st_size < 1_000_000
    assert [path.name for path in folder.iterdir()] == ["kubewake-demo"]


def test_the_report_draws_filters_and_links_by_keyboard(demo_run, visit):
    path = demo_run[0] / "kubewake-demo/report.html"
    with visit(path) as page:
        cards = page.locator("article:visible")
        assert page.locator("article .lane rect").count() > 33
        assert page.locator("article:has(figure svg):has(.story li):has(dl)").count() == cards.count() == 33
        page.get_by_label("Detector").select_option("storm")
        expect(cards).to_have_count(5)
        page.keyboard.press("/")
        page.keyboard.type("gitlab EDGE-1")
        expect(cards).to_have_count(1)
        cards.locator("summary").first.press("Enter")
        expect(cards.locator(".fix strong").first).to_contain_text("WARNING: ")
        assert cards.locator("figure").last.bounding_box()["height"] > 150

        cards.get_by_role("link", name="Node/edge-1").press("Enter")  # which the filter hides
        expect(page.locator("article:target .story")).to_be_visible()
        link = page.evaluate("location.hash")
    with visit(path, link, color_scheme="dark", viewport={"width": 380, "height": 700}) as page:
        expect(page.locator("article:target h3")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 380
        text = page.locator("article:target .axis text").first
        expect(text).to_have_css("fill", "rgb(159, 168, 182)")
        page.get_by_label("Light or dark").click()
        expect(text).to_have_css("fill", "rgb(89, 97, 110)")


def test_the_sql_in_the_report_returns_each_findings_figures(demo_run, demo_findings):
    folder = demo_run[0] / "kubewake-demo"
    cards = re.findall(r'<article id="f-(\w+)"(.*?)</article>', (folder / "report.html").read_text(), re.DOTALL)
    shown = {id_: text_of(re.findall("<pre>.*?</pre>", card, re.DOTALL)[-1]) for id_, card in cards}
    with kubewake.open(folder).session() as session:
        for finding in demo_findings:
            rows, evidence = session.sql(shown[finding.id]), finding.evidence
            match finding.detector:
                case "storm":
                    assert rows["pods"].sum() == evidence["pods_created"]
                case "skew":
                    assert rows.select("node", "units").row(0) == (finding.node, evidence["units_on_node"])
                case "pending":
                    assert round(rows["waited_seconds"][0]) == evidence["waited_seconds"]
                case "rejected_create":
                    assert evidence["message"] in rows["message"].to_list()
                case "container_failure":
                    assert evidence["pod"] in rows["pod"].to_list()
                case _:
                    assert rows.select("ready_changed_at", "ready").row(-1) == (finding.started_at, "Unknown")


def test_markup_from_a_cluster_stays_text_in_the_report_and_in_jupyter(tmp_path, visit):
    history = Story()
    history.node(MARKUP)
    pod = history.pod(0, history.replica_set(0, "web", nodeSelector={"pool": MARKUP}), runs=False)
    history.refuse(1, pod, MARKUP)
    history.event(1, pod, MARKUP, MARKUP)
    failing = history.pod(0, history.replica_set(0, MARKUP), MARKUP, runs=False)
    history.container(5, failing, {"waiting": {"reason": "CreateContainerConfigError", "message": MARKUP}})
    lake = history.watched(tmp_path / "lake", 3600)
    findings = lake.detect()
    assert len(findings) == 2

    with visit(lake.report(tmp_path / "report.html", findings)) as page:
        assert page.locator("img, #injected").count() == 0
        assert page.locator("script").count() == 1
        for part in ("h3", ".story", "dl", ".figure"):
            assert MARKUP in " ".join(page.locator(f"article {part}").all_text_contents())
        query = page.locator("[data-detector=container_failure] .method pre").last.text_content()
        assert lake.sql(query)["last_node"].to_list() == [MARKUP]
    for shown in (findings, *findings, lake.explain(f"shop/{pod['metadata']['name']}")):
        assert "&lt;img" in shown._repr_html_()
        assert "<img" not in shown._repr_html_()


def test_a_fleet_is_summarised_per_cluster_worst_first(tmp_path):
    for cluster in ("calm", "stormy"):
        history = Story(cluster)
        pinned_storm(history, 0, 1000) if cluster == "stormy" else history.nodes(1)
        history.watched(tmp_path / "lake", 1000)
    path = tmp_path / "fleet.html"
    assert "Wrote 2 findings" in in_process("report", "-o", path, "--lake", tmp_path / "lake").stdout
    table = path.read_text().partition('id="clusters"')[2].partition("<tbody>")[2].partition("</tbody>")[0]
    rows = [text_of(row).split()[:4] for row in table.split("<tr>")[1:]]
    assert rows == [["stormy", "2", "0", "0"], ["calm", "0", "0", "0"]]


def test_a_report_on_any_number_of_findings_stays_under_five_megabytes_and_says_what_it_left_out(
    demo, demo_findings, tmp_path, monkeypatch
):
    monkeypatch.setattr(report, "MOST_IN_FULL", 2)  # drawing is the slow part
    many = [replace(demo_findings[0], id=f"{number:x}", summary="<" * 64_000) for number in range(3000)]
    page = demo.report(tmp_path / "report.html", replace(demo_findings, findings=many)).read_bytes()
    assert 4_000_000 < len(page) < 5_000_000
    assert f"and only {page.count(b'<article ')} are listed" in page.decode()


def test_a_report_without_findings_says_so(demo, demo_findings, tmp_path):
    page = demo.report(tmp_path / "report.html", demo_findings.where(namespace="shop")).read_text()
    assert "No findings in cluster demo" in page
