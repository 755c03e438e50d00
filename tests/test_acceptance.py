import subprocess
import sys

import pytest

from harness import PROGRAM, ROOT, environment

FOLDER = ROOT / "tests" / "acceptance"


@pytest.mark.parametrize("way", [[], ["--restart"]], ids=["one process", "restart"])
@pytest.mark.parametrize("cases", sorted(FOLDER.glob("cases/*.case")), ids=lambda path: path.stem)
def test_cases(cases, way):
    done = subprocess.run([sys.executable, FOLDER / "run", PROGRAM, cases, *way], env=environment(),
                          capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
