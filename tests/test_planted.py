"""The tests themselves: each bug of planted/bugs.toml must make one of them fail."""

import os
import re
import subprocess
import sys

import pytest

from harness import ROOT
from planted import BUGS, build_with, planted_text

EACH_BUG = pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)


@EACH_BUG
def test_a_bug_can_still_be_planted(bug):
    file, test = re.match(r"(.*)::(\w+)", bug["caught_by"]).groups()
    assert f"def {test}(" in (ROOT / "tests" / file).read_text()
    assert planted_text(bug) != (ROOT / bug["file"]).read_text()


@pytest.mark.exhaustive
@EACH_BUG
def test_a_bug_is_caught(bug, tmp_path):
    unit = re.search(r"::test_unit\[(\w+)\]", bug["caught_by"])
    build_with(bug, tmp_path, f"tests/unit/{unit[1]}" if unit else "earmark")
    builds = dict.fromkeys(["EARMARK_TEST_BUILD", "EARMARK_PLAIN_BUILD"], str(tmp_path))
    done = subprocess.run([sys.executable, "-B", "-m", "pytest", "-x", bug["caught_by"]],
                          cwd=ROOT / "tests", env=os.environ | builds, capture_output=True,
                          encoding="utf-8")
    assert done.returncode == 1 and re.search(r"^E +(Assertion|assert)", done.stdout, re.M), (
        done.stdout + done.stderr)
