import json
import subprocess
import sys

import pytest

from harness import OPTIMISED, PROGRAM, ROOT, environment
from openapi import checker_for

FOLDER = ROOT / "tests" / "acceptance"


def parsed(request):
    """Some are not JSON, on purpose."""
    try:
        return json.loads(request)
    except ValueError:
        return None


@pytest.mark.parametrize("way", [[], ["--restart", "--verify"], ["--server", "--verify"]],
                         ids=["one process", "restart", "server"])
@pytest.mark.parametrize("cases", sorted(FOLDER.glob("cases/*.case")), ids=lambda path: path.stem)
def test_cases(cases, way, tmp_path):
    program = OPTIMISED if way else PROGRAM  # those start many processes
    transcript = tmp_path / "transcript"
    done = subprocess.run(
        [sys.executable, FOLDER / "run", program, cases, *way, "--transcript", transcript],
        env=environment(), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    lines = transcript.read_bytes().splitlines()
    assert lines
    for request, reply in zip(lines[::2], lines[1::2], strict=True):
        checker_for(OPTIMISED).check(parsed(request), json.loads(reply))
