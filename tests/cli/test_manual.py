"""The manual and the command line agree."""

import re
from pathlib import Path

import typer

from domo_cli.main import app

ROOT = Path(__file__).parents[2]
DOMO = typer.main.get_command(app)


def leaves(command, words=("domo",)):
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for name, child in getattr(command, "commands", {}).items():
        yield from leaves(child, (*words, name))


def options(command):
    return {option for parameter in command.params for option in parameter.opts if option.startswith("--")}


def test_every_command_that_the_docs_show_exists_with_its_options():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    shown = [
        (page.name, line)
        for page in pages
        for line in re.findall(r"(?:^|`|\$ |\| |bin/)domo ([a-z][^`\n#]*)", page.read_text(), re.MULTILINE)
    ]
    assert len(shown) > 40
    for page, line in shown:
        command, words = DOMO, re.sub(r"'[^']*'|\"[^\"]*\"| -- .*", "", line).split()
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, f"{page}: domo {line}"
            command = command.commands[words.pop(0)]
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= {*options(command), "--help"}, f"{page}: domo {line}"


def test_every_command_and_option_is_documented():
    manual = (ROOT / "docs/cli.md").read_text() + (ROOT / "docs/configuration.md").read_text()
    for name, command in leaves(DOMO):
        assert f"`{name}" in manual
        assert options(command) <= set(re.findall(r"--[a-z-]+", manual)), name


def test_every_option_of_up_is_documented_with_its_variable():
    page = (ROOT / "docs/configuration.md").read_text()
    for parameter in DOMO.commands["up"].params:
        assert re.search(rf"\| `{parameter.opts[0]}[^|]*\| `{parameter.envvar}` \|", page)
