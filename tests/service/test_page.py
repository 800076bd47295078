"""The page in real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import surepick
from tests.service.running import KEY

MARKUP = "<img src=x onerror=alert(1)> Quokka " + "W" * 80
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """Fails on a script error, and on any request that is not for the service."""
    page, faults = browser.new_page(), []

    def check(route):
        if route.request.url.startswith("http://127.0.0.1:"):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    page.route("**/*", check)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert faults == []


def log_in(page, service):
    page.goto(service.url)
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.locator(".pick")).to_have_count(10)


def test_rating_changes_the_list_to_the_librarys(page, untouched, fitted):
    log_in(page, untouched)
    page.get_by_role("searchbox").fill("Item 12")
    page.locator("#found").get_by_label("Rate Item 12", exact=True).get_by_label("Rate 5").click()
    expected = surepick.load(fitted).recommend(history={12: 5})
    expect(page.locator(".pick .title")).to_have_text(expected["title"].to_list())
    first, row = page.locator(".pick").first, expected.row(0, named=True)
    expect(first.locator(".range")).to_contain_text(f"{row['low']:g} to {row['high']:g}")
    expect(first.locator(".chance")).to_contain_text(f"{row['p_like']:.0%}")
    expect(page.locator("#picks")).to_contain_text("Because you liked Item 12")
    page.reload()
    expect(page.locator(".pick .title")).to_have_text(expected["title"].to_list())
    assert untouched.get("/health")["position"] == 0


def test_a_wrong_key_is_asked_for_again(page, untouched):
    page.goto(untouched.url)
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    expect(page.locator("main")).to_be_hidden()


def test_by_keyboard_alone(page, untouched, fitted):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(selector):
        for _ in range(20):
            press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    log_in(page, untouched)
    page.keyboard.type("Item 150")
    expect(page.locator("#found .title").first).to_have_text("Item 150")
    page.wait_for_load_state("networkidle")
    press("Tab", "ArrowRight", "Enter")
    expect(page.get_by_label("Your rating of Item 150")).to_have_value("4")

    tab_to("#risk")
    press("Home")
    expect(page.locator("#terms")).to_contain_text("at most 5%")
    promised = len(surepick.load(fitted).recommend(history={150: 4}, risk=0.05))
    assert promised < 10
    expect(page.locator(".unpromised")).to_have_count(10 - promised)

    title = page.locator(".pick .title").first.inner_text()
    press("Tab", "Home", "Space")
    expect(page.get_by_label(f"Your rating of {title}", exact=True)).to_have_value("1")
    expect(
        page.locator("#picks").get_by_text(title, exact=True).and_(page.locator(".title"))
    ).to_have_count(0)
    expect(page.locator(".pick button:focus")).to_have_count(1)


@pytest.mark.parametrize(
    "export",
    [
        "Date,Name,Year,Letterboxd URI,Rating\n"
        "2024-03-10,Okapi,1999,u,5\n2024-03-11,Unheard,2001,u,2\n",
        "Const,Your Rating,Date Rated,Title,Year\n"
        "tt0000071,10,2024-03-10,Another name,1999\ntt0000072,4,2024-03-11,Unheard,2001\n",
    ],
    ids=["letterboxd", "imdb"],
)
def test_an_export_is_dropped_in(page, service, export):
    service.call("PUT", "/items", [{"item": 71, "title": "Okapi (1999)", "imdb": "tt0000071"}])
    page.goto(service.url)
    expect(page.locator(".pick")).to_have_count(10)
    make = (
        "text => { const d = new DataTransfer(); d.items.add(new File([text], 'r.csv')); return d }"
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(make, export)})
    expect(page.locator("#import-note")).to_contain_text(
        "Imported 1. No clear match for 1: Unheard"
    )
    expect(page.get_by_label("Your rating of Okapi (1999)")).to_have_value("5")
    page.set_input_files("#file", {"name": "a.csv", "mimeType": "text/csv", "buffer": b"PAR1"})
    expect(page.get_by_role("alert")).to_contain_text("a.csv is not text")


def test_on_a_phone_text_stays_text_and_nothing_overflows(page, service):
    item = {"item": 2**53 + 1, "title": MARKUP, "tags": ["<b>tag</b>"]}
    service.call("PUT", "/items", [item])
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(service.url)
    page.get_by_label("Only items with this tag").select_option("<b>tag</b>")
    expect(page.locator(".pick .title")).to_have_text([MARKUP])
    page.get_by_role("searchbox").fill("Quokka")
    expect(page.locator("#found .title")).to_have_text([MARKUP])
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.locator(".pick").get_by_label("Rate 5").click()
    expect(page.locator("#mine .title")).to_have_text([MARKUP])
    expect(page.locator(".pick")).to_have_count(0)  # So the long id came back unrounded.
    assert page.locator("main img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_api_docs_load_nothing_from_elsewhere(page, untouched):
    page.goto(f"{untouched.url}/docs")
    expect(page.locator('[data-path="/ratings"]')).to_be_visible()
    expect(page.get_by_role("button", name="Authorize", exact=True)).to_be_visible()
