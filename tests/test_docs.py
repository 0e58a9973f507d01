"""Every ```sh and ```python block of the manual runs. Those that need a GPU are marked ```console."""

import re

import pytest

from docs.refresh import EXAMPLE, PAGES, ROOT, outputs, refreshed


def read(page):
    return page.read_text(encoding="utf-8")


def page_name(page):
    return str(page.relative_to(ROOT))


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", read(page), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)$", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(read(page))], ids=page_name)
def test_the_examples_run(page, tmp_path, request):
    if any("../shared" in example["code"] for example in EXAMPLE.finditer(read(page))):
        (tmp_path / "shared").symlink_to(request.getfixturevalue("public_data").parent)
    assert len(outputs(read(page), tmp_path)) == len(
        re.findall(r"^```(sh|python)$", read(page), re.MULTILINE)
    )


def test_refreshing_replaces_the_output_and_nothing_else(tmp_path):
    page = (
        "```sh\nn=3\n```\n\nWhole:\n\n```sh\nseq $n\n```\n\n```text\n{}```\n\n"
        "Cut:\n\n```python\nprint(*'abc', sep='\\n')\n```\n\n```text\n{}…\n```\n\nOr:\n\n```text\nkept\n```\n"
    )
    assert refreshed(page.format("old\n", "x\ny\n"), tmp_path) == page.format("1\n2\n3\n", "a\nb\n")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=page_name)
def test_the_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", read(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^.*pytest.*$", read(ROOT / "README.md"), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text()
