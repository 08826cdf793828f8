"""The page of commands is what their definitions give."""

import importlib
import re

import pytest

from harness import ROOT, rung


@pytest.fixture
def generator(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("command_reference")


def test_the_page_is_current(generator):
    advice = "run ./dev exec python tools/command_reference.py"
    assert generator.PAGE.read_text() == generator.page(), advice


def test_it_has_every_option_that_completion_offers(generator):
    """Completion takes them straight from the definitions, where the generator parses the help."""
    sections = generator.PAGE.read_text().split("\n### ")
    script = rung("completion", "bash").stdout
    commands = re.findall(r"'(rung [^']+) '\*\) commands='' options='([^']*)'", script)
    assert len(commands) == len(sections) - 1
    for command, options in commands:
        (section,) = [each for each in sections if re.match(f"`{command}[ `]", each)]
        named = " ".join(re.findall(r"(?:^- |Takes |, )`(-[^`]*)", section, re.M))
        assert set(re.findall(r"--[\w-]+", named)) == set(options.split()) - {"--help"}, command
