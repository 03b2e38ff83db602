"""The docs' examples run, their commands parse, their links lead somewhere, and the generated pages are current."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from docs import generate
from streameval.cli.parser import parse

ROOT = Path(__file__).parents[2]
PAGES = pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name)


@pytest.mark.parametrize("name", generate.PAGES)
def test_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text() == generate.PAGES[name](), "run python -m docs.generate"


def test_python_examples():
    failed, attempted = doctest.testfile(str(ROOT / "docs" / "python.md"), module_relative=False)
    assert attempted and not failed


def test_the_example_configuration(tmp_path):
    (tmp_path / "c.toml").write_text(re.search(r"```toml\n(.*?)```", generate.options_page(), re.S)[1])
    config = parse(["run", "--config", str(tmp_path / "c.toml")], {})[1]
    assert (config.segment, config.kafka) == (("country", "device"), (("security.protocol", "ssl"),))


@PAGES
def test_commands_name_real_options(page):
    blocks = "\n".join(re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text(), re.S)).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?streameval (\w[^|>&\n]*)", blocks, re.M):
        words = shlex.split(line, comments=True)
        if "--config" not in words and "file:" not in line:
            assert parse(words, {})[0].name == words[0]


@PAGES
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
