"""Every link in the manual leads somewhere, and every page can be found."""

import re
import subprocess

import pytest

from harness import ROOT

PAGES = [
    page
    for pattern in ("*.md", "docs/**/*.md", "bench/README.md", "examples/*/README.md")
    for page in ROOT.glob(pattern)
]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """The file and the anchor of each that stays within the project."""
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) - {file for file, _ in links(ROOT / "README.md")} == set()


def test_the_pages_that_the_source_names_exist():
    search = ["git", "grep", "--only-matching", "-h", "-E", r"docs/[a-z/-]+\.md", "--", ":!*.md"]
    named = set(subprocess.check_output(search, cwd=ROOT, text=True).split())
    assert {page for page in named if not (ROOT / page).exists()} == set()
