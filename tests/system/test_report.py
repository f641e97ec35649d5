"""The report in a real browser, with no network."""

import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.runs import HOSTILE, made_up_run

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def visit():
    """Opens a file. It may load nothing else, print nothing to the console, nor scroll sideways."""
    complaints = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)

        def opened(path, width):
            page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
            for event in ("console", "pageerror"):
                page.on(event, lambda complaint: complaints.append(complaint))
            page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            return page

        yield opened
        browser.close()
    assert not complaints


def download(page, link):
    with page.expect_download() as started:
        link.click()
    return started.value.path().read_bytes()


def test_a_real_runs_report_replays_and_offers_its_numbers_and_figures(commands, visit):
    commands.orchestrator("run", commands.topology(), "--out", "run")
    for width in (1300, 360):
        page = visit(commands.folder / "run/report.html", width)
        for title in ("Return in evaluation", "Regret", "Graph: path", "Calibration", "The final episode"):
            expect(page.get_by_role("img", name=title)).to_be_visible()

    numbers = download(page, page.get_by_text("All numbers as CSV"))
    assert numbers == (commands.folder / "run/report.csv").read_bytes()
    assert "the team's return" in ElementTree.fromstring(download(page, page.get_by_text("SVG").first)).itertext()

    body = page.locator("circle:has(animate)").first
    places = body.locator("animate").first.get_attribute("values").split(";")
    for step in (0, 50):
        page.get_by_label("Step").fill(str(step))
        expect(page.locator("output")).to_have_text(f"step {step}")
        assert body.evaluate("circle => circle.cx.animVal.value") == pytest.approx(float(places[step]), abs=0.1)


def test_thirty_runs_with_hostile_names_make_one_small_page(commands, visit):
    for i in range(30):
        made_up_run(commands.folder / f"runs/{i}", [i + k for k in range(80)], seed=i, policy={"width": 8 + i % 6})
    commands.orchestrator("report", *(f"runs/{i}" for i in range(30)))
    assert (commands.folder / "report/report.html").stat().st_size < 10e6
    page = visit(commands.folder / "report/report.html", 360)
    expect(page.get_by_role("cell", name="5 of 5")).to_have_count(6)
    page.get_by_text("Run: 17").click()
    assert HOSTILE[1] in page.locator("details[open]").last.text_content()


@pytest.mark.parametrize(("name", "figures"), [("learning", [4, 5, 6, 8, 9, 10, 11]), ("optimism", [7])])
def test_reproduce_draws_the_papers_figures(commands, visit, name, figures):
    small = ["steps=100", "cycle=50", "agents=1", "policy={width: 8, updates: 1}"]
    arguments = "--out", "out", "--seeds", "0", *(word for each in small for word in ("--set", each))
    assert commands.orchestrator("reproduce", name, *arguments).startswith("This takes about")
    page = visit(commands.folder / "out/report.html", 1300)
    for number in figures:
        expect(page.get_by_role("img", name=f"Fig. {number}:")).to_be_visible()


def test_reproduce_h_marl_has_the_slides_table_and_a_replay_of_each_method(commands, visit):
    small = ["steps=40", "cycle=20", "model.points=8", "policy={width: 8, updates: 1}", "evaluate={episodes: 2}"]
    arguments = "--out", "out", "--seeds", "0", *(word for each in small for word in ("--set", each))
    commands.orchestrator("reproduce", "h-marl", *arguments)
    page = visit(commands.folder / "out/report.html", 1300)
    expect(page.get_by_text("not the slides' SMARTS")).to_be_visible()
    assert page.locator("table").first.locator("td:nth-child(2)").all_text_contents().count("–") == 0
    for method in ("ucb", "mean", "thompson"):
        expect(page.get_by_role("img", name=f"The final episode of {method}")).to_contain_text("the human")
