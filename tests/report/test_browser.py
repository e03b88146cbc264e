import shutil

import pytest
from playwright.sync_api import sync_playwright

from corate.runs import open_run
from tests.report.examples import CHINESE, MARKUP, SEGMENTS, TITLES, USERS, Report, ratings

pytestmark = pytest.mark.browser
PHONE, DESKTOP = 360, 1280


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "needs chromium on PATH, and a font with Chinese characters"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a report offline. Any error, or request for another file, fails the test."""
    context, problems = browser.new_context(offline=True), []

    def opened(folder, include_users=True, width=DESKTOP):
        page, url = context.new_page(), Report(folder, include_users).path.as_uri()
        page.set_default_timeout(120_000)
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", problems.append)
        page.on("console", lambda said: said.type == "error" and problems.append(said.text))
        page.on("request", lambda asked: asked.url != url and problems.append(asked.url))
        page.goto(url)
        return page

    yield opened
    context.close()
    assert problems == []


def choose(page, picker, item):
    page.select_option(picker, label=f"{TITLES[item]} [{item}]")


def hovered(page, chart):
    """The lines that Plotly shows over each point of a chart."""
    return page.evaluate(
        """(id) => document.getElementById(id).data[0].x.flatMap((_, pointNumber) => {
            Plotly.Fx.hover(id, [{curveNumber: 0, pointNumber}]);
            const text = document.querySelector(`#${id} .hovertext text`);
            const lines = [...text.querySelectorAll(".line")];
            const shown = (lines.length ? lines : [text]).map((line) => line.textContent);
            Plotly.Fx.unhover(id);
            return shown;
        })""",
        chart,
    )


@pytest.mark.parametrize(("include_users", "width"), [(False, DESKTOP), (True, PHONE)])
def test_every_chart_is_drawn_and_nothing_sticks_out(visit, any_run, include_users, width):
    page = visit(any_run, include_users, width)
    charts = page.locator(".chart:visible").all()
    assert charts
    assert all(chart.locator(".trace").count() for chart in charts)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert not page.evaluate(
        "[...document.querySelectorAll('.card')].some((c) => c.scrollWidth > c.clientWidth)"
    )
    assert not {"undefined", "null", "NaN"} & set(page.inner_text("main").split())


def test_markup_stays_text_in_tables_labels_and_hovers(visit, films):
    page, rated = visit(films), ratings()
    for item, title in zip(TITLES, MARKUP, strict=False):
        choose(page, "#across", item)
        choose(page, "#up", "i04")
        label = page.text_content("#plane .xtitle")
        assert label == (title if len(title) <= 36 else f"{title[:35]}…")
    assert page.text_content("#plane .ytitle") == CHINESE
    both = [user for user in USERS if (user, "i03") in rated and (user, "i04") in rated]
    assert USERS[0] in both
    assert sorted(hovered(page, "plane")) == sorted(both)
    assert USERS[0] in page.text_content("#plane .scatterlayer")

    page.select_option("#user", label=USERS[0])
    assert page.text_content("#shared .xtitle") == f"Ratings by {USERS[0]}"
    own = [title for item, title in TITLES.items() if (USERS[0], item) in rated]
    assert sorted(page.locator("#history td:first-child").all_text_contents()) == sorted(own)
    assert set(hovered(page, "shared")) & set(MARKUP[1:])
    assert page.locator("main img, main a, main script, main i, main td b").count() == 0
    assert page.evaluate("window.hacked") is None


def test_chinese_is_drawn_with_real_glyphs(visit, films):
    page = visit(films)
    drawn = page.evaluate(
        """(text) => [...text].map((character) => {
            const pen = document.createElement("canvas").getContext("2d");
            pen.font = `30px ${getComputedStyle(document.body).fontFamily}`;
            pen.fillText(character, 0, 40);
            return pen.canvas.toDataURL();
        })""",
        CHINESE,
    )
    assert len(set(drawn)) == len(CHINESE)  # missing glyphs are all the same box
    assert CHINESE in page.inner_text("main")


def test_picking_a_user_shows_their_list_with_reasons(visit, by_item):
    page = visit(by_item)
    page.select_option("#user", label="Toby")
    rows = open_run(by_item).read("recommendations", where=("user", ["Toby"])).to_pylist()
    assert page.locator("#list bdi").all_text_contents() == [row["item"] for row in rows]
    because = ", ".join(reason["value"] for reason in rows[0]["reasons"][:3])
    assert page.locator("#list .note").first.text_content() == f"because of {because}"


def test_the_scatter_plot_holds_both_users_ratings(visit, films):
    page, rated = visit(films), ratings()
    page.select_option("#user", label=USERS[5])
    page.select_option("#neighbour", index=1)
    other = page.input_value("#neighbour")
    trace = page.evaluate("document.getElementById('shared').data[0]")
    shared = [item for item in TITLES if (USERS[5], item) in rated and (other, item) in rated]
    expected = {(rated[USERS[5], item], rated[other, item]) for item in shared}
    assert set(zip(trace["x"], trace["y"], strict=True)) == expected


def test_filtering_finds_an_item_and_its_similar_items(visit, films):
    page = visit(films, include_users=False)
    page.fill("#item-search", CHINESE[:2])
    rows = open_run(films).read("item_neighbours", where=("item", ["i04"])).to_pylist()[:5]
    similar = [TITLES[row["neighbour"]] for row in rows if row["overlap"] > 2]
    assert page.locator("#similar td:nth-child(2)").all_text_contents() == similar
    page.fill("#item-search", "no such film")
    assert page.inner_text("#similar") == "No item on this page matches."


def test_picking_an_item_or_a_segment_shows_its_lists(visit, orders):
    page, run = visit(orders), open_run(orders)
    choose(page, "#item", "i04")
    together = run.read("bought_together", where=("item", ["i04"]))["other"].to_pylist()[:10]
    audience = run.read("audiences")["user"].to_pylist()[:10]
    cells = "td:nth-child(2)"
    assert page.locator(f"#together {cells}").all_inner_texts() == [TITLES[i] for i in together]
    assert page.locator(f"#audience {cells}").all_inner_texts() == audience
    choose(page, "#item", "i09")
    assert page.is_hidden("#audience")

    page.select_option("#segment", label=SEGMENTS[1])
    popular = run.read("popular_by_segment", where=("segment", SEGMENTS[1:]))["item"].to_pylist()
    assert page.locator(f"#popular {cells}").all_inner_texts() == [TITLES[i] for i in popular[:10]]
