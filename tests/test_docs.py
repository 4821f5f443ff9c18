"""The manual's examples run, and its links and command reference are current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from support import clip, heard, takes_of, wav

from voxfuse.cli import voxfuse

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_the_command_reference_is_current():
    assert runpy.run_path(ROOT / "docs/make_commands.py")["page"]() == (ROOT / "docs/commands.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if found := re.search(r"(?:^|\| )voxfuse (.*?)(?: [#>].*)?$", line):
            command, arguments = voxfuse, shlex.split(found[1])
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            command.make_context(command.name, arguments)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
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
    exec("\n".join(blocks(page, "python")), {})
    assert "ada" in capsys.readouterr().out
