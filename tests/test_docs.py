"""The manual's links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
FOLDERS = ("app", "deploy", "edge-agent", "runtime", "schemas", "services")


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_to_one_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert name or anchor
        assert target.exists(), name
        assert not anchor or anchors(target).count(anchor) == 1, f"{name}#{anchor}"


def test_each_page_that_a_message_or_comment_names_exists():
    files = [ROOT / "docker-compose.yml", *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*.*"))]
    sources = (path.read_bytes() for path in files if path.is_file() and path.suffix != ".pyc")
    named = {name.decode() for source in sources for name in re.findall(rb"docs/[\w/-]+\.md", source)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
