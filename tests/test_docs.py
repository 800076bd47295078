"""The examples in the README and the docs run, page by page, in order."""

import re
import shlex
import textwrap
from itertools import takewhile
from pathlib import Path

import pytest
import typer

from surepick.cli import run
from surepick.cli.app import app
from surepick.data import named_sets
from tests.cli.sample import write_sample

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^( *)```(python|sh)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
SHELL_OPERATORS = {"|", ">", ">>", "2>", "<", "&&", "&", ";"}


class NeedsDownload(BaseException):
    pass


def commands(block):
    """The words after `surepick`, for each line that needs no server and ends by itself."""
    for line in block.replace("\\\n", " ").splitlines():
        if re.match(r"(\$ )?(\S*/)?surepick ", line):
            words = shlex.split(line.partition("surepick ")[2], comments=True)
            words = list(takewhile(lambda word: word not in SHELL_OPERATORS, words))
            remote = any(word.startswith("--cluster") or "://" in word for word in words)
            if words[0] not in ("serve", "demo") and not remote:
                yield words


def run_page(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "example"}
    for found in BLOCK.finditer(text):
        block, above = textwrap.dedent(found[3]), text.count("\n", 0, found.start(3))
        for step in commands(block) if found[2] == "sh" else [block]:
            try:
                if found[2] == "sh":
                    assert run(step) == 0, f"{page.name}: surepick {shlex.join(step)}"
                else:
                    exec(compile("\n" * above + block, page, "exec"), namespace)
            except NeedsDownload:
                continue


@pytest.fixture
def sample_folder(tmp_path, monkeypatch):
    def refuse(name):
        raise NeedsDownload

    monkeypatch.setattr(named_sets, "fetch", refuse)
    monkeypatch.chdir(tmp_path)
    write_sample(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(sample_folder, page):
    run_page(page)


@pytest.mark.parametrize(
    "block", ["```sh\nsurepick info \\\n  missing.csv\n```", "  ```python\n  assert False\n  ```"]
)
def test_a_broken_example_is_caught(sample_folder, block):
    page = sample_folder / "page.md"
    page.write_text(f"```sh\nsurepick info ml-1m\n```\n\n{block}\n")
    with pytest.raises(AssertionError):
        run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_command_and_option_is_documented():
    words = set(re.findall(r"[\w-]+", (ROOT / "docs" / "command.md").read_text("utf-8")))
    for name, command in typer.main.get_command(app).commands.items():
        assert name in words
        for parameter in command.params:
            if parameter.param_type_name == "option":
                assert words & {*parameter.opts, *parameter.secondary_opts}, parameter.opts
