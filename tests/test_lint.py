import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, ROOT
from tidy import Tidy

FOLDERS = ["src", "include", "bench", "examples", "tests", "bindings", "packaging"]
# Each may include only those before it. A folder that is not named belongs to its parent.
LAYERS = ["base", "model", "count", "place", "contracts", "policy", "store", "ledger",
          "admit/limits", "admit/replan", "admit/repair", "admit", "verify", "formats", "api",
          "client", "replay", "follow", "server", "cli"]


def files(*patterns):
    return sorted(str(path.relative_to(ROOT)) for folder in FOLDERS for pattern in patterns
                  for path in (ROOT / folder).rglob(pattern))


def passes(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def tidy():
    return Tidy(ROOT, BUILD)


@pytest.mark.parametrize("folder", sorted({str(Path(name).parent) for name in files("*.c")}))
def test_clang_tidy(tidy, folder):
    findings = tidy.findings(sorted((ROOT / folder).glob("*.c")))
    assert not findings, findings


def test_clang_format():
    passes("clang-format", "--dry-run", "--Werror", *files("*.c", "*.h"))


def test_shellcheck():
    passes("shellcheck", ".ci/run", "tests/installed", *ROOT.glob("scripts/*"),
           *ROOT.glob("packaging/completion/*"))


def test_flake8():
    passes("/usr/bin/flake8", "tests/acceptance/run", "examples/yarn-queues", "web/join.py",
           *files("*.py"))


def test_mypy():
    passes("/usr/bin/mypy", "examples/yarn-queues", "web/join.py", "src/server/openapi/build.py",
           *ROOT.glob("bench/*.py"), *ROOT.glob("packaging/*.py"))


def test_luacheck():
    passes("luacheck", "--read-globals", "slurm", "--globals", "slurm_job_submit",
           "slurm_job_modify", "--max-line-length", "100", "--", *files("*.lua"))


def test_perlcritic():
    passes("perlcritic", *files("*.pm", "*.pl", "*.t"))


@pytest.mark.parametrize("tool", ["eslint .", "tsc", "prettier --check **/*.js web/**/*.css"])
def test_javascript(tool):
    passes(*f"node_modules/.bin/{tool}".split())


def layer_of(path):
    """Fails for a file in a new folder of src/, until that is given its layer."""
    return LAYERS.index(next(str(folder) for folder in Path(path).parents if str(folder) in LAYERS))


def sources():
    return {str(path.relative_to(ROOT / "src")): path.read_text()
            for path in (ROOT / "src").rglob("*.[ch]")}


def test_dependencies_point_one_way():
    assert [(name, included) for name, text in sources().items()
            for included in re.findall(r'#include "(\w+/.*)"', text)
            if layer_of(included) > layer_of(name)] == []


def test_a_struct_name_has_one_meaning():
    names = Counter(name for text in sources().values()
                    for name in re.findall(r"^struct (\w+) \{", text, re.MULTILINE))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_decisions_are_free_of_json():
    decided = [name for name in sources() if LAYERS.index("base") < layer_of(name)
               <= LAYERS.index("admit")]
    assert "admit/admit.c" in decided
    assert [name for name in decided if "json_" in (ROOT / "src" / name).read_text()] == []
