import re

import pytest


def listed(site, *words):
    return re.findall(r"^  ([a-z][\w-]*(?: \w+)?)  ", site.run(*words).stdout, re.M)


def test_the_overview_has_each_operation_once(site):
    commands = listed(site, "help")
    assert len(commands) == len(set(commands))
    for operation in site.ok("operations")["operations"]:
        assert operation["op"].replace(".", " ") in commands
    assert commands.index("wait") < commands.index("fit") < commands.index("serve")


@pytest.mark.parametrize("words", ["help pool", "pool --help", "pool -h"])
def test_help_with_a_family(site, words):
    assert listed(site, *words.split()) == [
        "pool add", "pool set", "pool list", "pool remove", "pool split"]


def test_a_command_that_is_also_a_family_has_its_own_help(site):
    assert "Usage: earmark usage " in site.run("help", "usage").stdout


@pytest.mark.parametrize("typed, meant", [
    ("pool show", "pool list"), ("add pool", "pool add"), ("version", "--version"),
    ("pool lst", "pool list"), ("reserv d710", "reserve"), ("help pools", "pool list"),
])
def test_a_wrong_command_gets_a_hint(site, typed, meant):
    assert f"did you mean '{meant}'?" in site.run(*typed.split(), status=2).stderr
