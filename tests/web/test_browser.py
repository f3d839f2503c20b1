"""The dashboard and the API viewer, in headless Chromium."""

import csv
import os
from collections.abc import Iterator

import pytest
from conftest import TOKENS, Service
from playwright.sync_api import Browser, Page, expect, sync_playwright

NAME = "=<img src=x onerror=alert(1)>\"'&amp;"
AGENT = "</td><script>alert(2)</script><b>bold</b>"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=quiet)


@pytest.fixture
def page(browser: Browser, service: Service) -> Iterator[Page]:
    """A tab that has signed in, by keyboard. It must log no error and fetch nothing elsewhere."""
    with browser.new_context(base_url=service.url) as context:
        page = context.new_page()
        errors: list[str] = []
        fetched: list[str] = []
        page.on("console", lambda line: errors.append(line.text) if line.type == "error" else None)
        page.on("request", lambda request: fetched.append(request.url))

        page.goto("/")
        expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.type(TOKENS["LOGINBOOK_READ_TOKEN"])
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="No users yet")).to_be_visible()
        yield page

        assert errors == []
        assert [url for url in fetched if not url.startswith(service.url + "/")] == []


def test_a_fresh_login_appears_and_its_html_stays_text(page: Page, service: Service) -> None:
    service.call("/v1/logins", {"name": NAME, "agent": AGENT})
    service.call("/v1/logins", {"name": NAME, "agent": AGENT, "failed": True})
    page.reload()
    expect(page.locator("#latest")).to_contain_text("just now")
    expect(page.locator("#activity rect.logins")).to_have_count(1)

    page.locator("#latest").get_by_role("link", name=NAME).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(NAME)
    expect(page.locator("#history .agent")).to_have_text([AGENT, AGENT])
    expect(page.locator("#history .badge")).to_have_text(["Failed", "Logged in"])
    expect(page.locator("#storage")).to_contain_text(NAME)
    expect(page.locator("script, main img, main b")).to_have_count(0)
    assert page.evaluate("document.cookie") == ""


def test_the_dormant_report_downloads(page: Page, service: Service) -> None:
    service.call("/v1/logins", [{"name": NAME, "at": "2020-01-01"}, {"name": "active"}])
    page.get_by_role("link", name="Dormant").click()
    expect(page.locator("tbody th")).to_have_text([NAME])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    with download.value.path().open(newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'" + NAME]


def test_the_chosen_zone_follows_the_reader(page: Page, service: Service) -> None:
    service.call("/v1/logins", {"name": "ann", "at": "2024-03-01T20:00:00Z"})
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_role("button", name="Set").click()
    page.wait_for_url("**/?tz=*")
    page.get_by_role("searchbox").fill("ann")
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_contain_text("2024-03-02 05:00:00")


def test_no_page_is_wider_than_a_phone(page: Page, service: Service) -> None:
    service.call("/v1/logins", {"name": "w" * 255, "agent": "w" * 999, "at": "2020-01-01"})
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ["/", "/recent", "/top", "/dormant", "/users/1"]:
        page.goto(path)
        right_edges = "all => all.map(element => element.getBoundingClientRect().right)"
        assert max(page.locator("body :not(pattern *)").evaluate_all(right_edges)) <= 360, path


def test_signing_out_locks_the_pages(page: Page) -> None:
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.goto("/recent")
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_api_viewer_works_offline(page: Page) -> None:
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_text("Record logins").click()
    expect(page.get_by_text("Stored, or recognised as a retry")).to_be_visible()
    expect(page.locator(".errors-wrapper")).to_have_count(0)
