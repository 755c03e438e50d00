"""What decides that a test or a linter need not run."""

import shutil
import subprocess
import sys

import pytest

from harness import ROOT
from tidy import Tidy

SUITE = """
import pytest
def test_plain(): pass
@pytest.mark.slow
def test_slow(): pass
@pytest.mark.exhaustive
def test_long(): assert False
"""


@pytest.mark.parametrize("options, summary", [
    (["--quick"], "1 passed, 2 deselected"), ([], "2 passed, 1 skipped"),
    (["--all"], "1 failed, 2 passed")])
def test_each_kind_of_run(tmp_path, options, summary):
    shutil.copy(ROOT / "tests" / "selection.py", tmp_path / "conftest.py")
    (tmp_path / "test_it.py").write_text(SUITE)
    done = subprocess.run([sys.executable, "-B", "-m", "pytest", "-q", *options], cwd=tmp_path,
                          capture_output=True, encoding="utf-8")
    assert done.stdout.splitlines()[-1].startswith(summary), done.stdout


@pytest.mark.slow
def test_tidy_looks_again_when_a_header_or_its_settings_change(tmp_path):
    def findings(header, checks):
        (tmp_path / "a.h").write_text(header)
        (tmp_path / ".clang-tidy").write_text(f"Checks: '-*,{checks}'\nWarningsAsErrors: '*'\n")
        subprocess.run(["ninja", "-C", build], check=True, capture_output=True)
        return Tidy(tmp_path, build).findings(["a.c"])
    build = tmp_path / "build"
    (tmp_path / "a.c").write_text('#include "a.h"\nint divide(int q) { return q / BY; }\n')
    (tmp_path / "meson.build").write_text("project('a', 'c')\nstatic_library('a', 'a.c')\n")
    subprocess.run(["meson", "setup", build], cwd=tmp_path, check=True, capture_output=True)
    assert findings("#define BY 1\n", "clang-analyzer-core.*") == ""
    assert len(list((build / "tidy-passed").iterdir())) == 1
    for _ in range(2):
        assert "Division by zero" in findings("#define BY 0\n", "clang-analyzer-core.*")
    assert "too short" in findings("#define BY 1\n", "readability-identifier-length")
