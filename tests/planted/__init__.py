"""Builds a program with one of the bugs of bugs.toml, outside the source and its build."""

import json
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

from harness import BUILD, ROOT

BUGS = tomllib.loads(Path(__file__).with_name("bugs.toml").read_text())


def planted_text(bug):
    text = (ROOT / bug["file"]).read_text()
    assert text.count(bug["old"]) == 1, f"{bug['file']} must have this once: {bug['old']}"
    return text.replace(bug["old"], bug["new"])


def command_for(target):
    return shlex.split(subprocess.check_output(
        ["ninja", "-C", BUILD, "--quiet", "-t", "commands", "-s", target], encoding="utf-8"))


def build_with(bug, folder, target="earmark"):
    """Makes `target` in `folder`, from one new object and the rest of an up-to-date build."""
    source, planted = ROOT / bug["file"], folder / "planted.o"
    copy = folder / source.name
    copy.write_text(planted_text(bug))
    original, = (entry["output"] for entry in
                 json.loads((BUILD / "compile_commands.json").read_text())
                 if (BUILD / entry["file"]).resolve() == source and "-tsan" not in entry["output"])
    compiler = command_for(original)
    subprocess.run([*compiler[:compiler.index("-MD")], "-O0", "-w", "-c", copy, "-o", planted],
                   cwd=BUILD, check=True)
    # An object goes before the archive's member that has the same symbols.
    linker = [word for word in command_for(target) if word != original]
    output = linker.index("-o") + 1
    linker[output:output + 1] = folder / target, planted
    (folder / "tests" / "unit").mkdir(parents=True, exist_ok=True)
    subprocess.run(linker, cwd=BUILD, check=True)
    shutil.copy(BUILD / "tests" / "libmishaps.so", folder / "tests")
