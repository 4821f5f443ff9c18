"""Write commands.md from the real help: python docs/make_commands.py"""

from pathlib import Path

import click

from voxfuse.cli import voxfuse


def sections(command, parent=None):
    context = click.Context(command, parent, command.name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child in getattr(command, "commands", {}).values():
        yield from sections(child, context)


def page():
    return "\n".join(
        ["# Commands\n\nThis page is made from the help by `docs/make_commands.py`.\n", *sections(voxfuse)]
    )


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page(), "utf-8")
