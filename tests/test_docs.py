"""The manual's examples run, and its links and command reference are current."""

import re
import runpy
import shlex
import shutil
from itertools import product
from pathlib import Path

import pytest
from support import clip, heard, released, takes_of, wav

from voxfuse.cli import voxfuse

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        for title in re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    }


def test_the_command_reference_is_current():
    assert runpy.run_path(ROOT / "docs/make_commands.py")["page"]() == (ROOT / "docs/commands.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (linked := page.parent / target if target else page).exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    parse_commands(page.read_text("utf-8"))


def parse_commands(text):
    for line in "".join(blocks(text, "sh")).replace("\\\n", "").splitlines():
        if found := re.search(r"(?:^|\| )voxfuse (.*?)(?: [#>].*)?$", line):
            command, arguments = voxfuse, shlex.split(found[1])
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            command.make_context(command.name, arguments)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page.read_text("utf-8"), "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, recordings, capsys):
    exec("\n".join(blocks(page.read_text("utf-8"), "python")), {})
    assert "ada" in capsys.readouterr().out


FIRST_PAGES = ["README", *(f"docs/{page}" for page in ("guide", "python-api", "evaluation", "papers", "service"))]
SECOND_PAGES = [*FIRST_PAGES, *(f"docs/{page}" for page in ("archive", "audio", "gallery", "live", "timelines"))]


@pytest.mark.parametrize(("commit", "page"), [*product(["a5581e7"], FIRST_PAGES), *product(["feea7c1"], SECOND_PAGES)])
def test_the_released_manuals_still_work(commit, page, recordings, capsys):
    text = released(f"{page}.md", commit).decode()
    parse_commands(text)
    exec("\n".join(examples := blocks(text, "python")), {})
    assert ("ada" in capsys.readouterr().out) == bool(examples)


@pytest.fixture
def recordings(tmp_path, monkeypatch):
    """The files that the examples name, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for name, source in {
        "ada-1.wav": "fr-1",
        "ada-2.m4a": "fr-2",
        "call.wav": "fr-5",
        "bob-1.wav": "it-1",
        "bob-2.wav": "it-2",
    }.items():
        shutil.copy(clip(source), name)
    Path("meeting.wav").write_bytes(wav(heard("fr-5", "it-5", "fr-6", "it-6").samples))
    for n, take in enumerate(takes_of("fr-3", 4), 1):
        Path(f"take-{n}.wav").write_bytes(wav(take.samples))
