"""What people do on every journey, by keyboard."""

import re

from playwright.sync_api import expect

from tests.browser import follow


def sign_in(page, token):
    follow(page.locator(".account"))
    page.get_by_label("Token").fill(token)
    follow(page.get_by_label("Token"))
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def go(page, name):
    follow(page.get_by_role("navigation", name="Site").get_by_role("link", name=name))
    expect(page.locator("h1")).to_have_text(name)


def press(page, name):
    """For what stays on the page."""
    _control(page, name).press("Enter")


def submit(page, name):
    follow(_control(page, name))


def _control(page, name):
    return page.locator("button, summary, a").filter(has_text=re.compile(rf"^\s*{name}")).first
