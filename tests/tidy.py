"""clang-tidy, which passes over a file while all that it read when it last passed is unchanged."""

import functools
import hashlib
import json
import subprocess


def output_of(*command):
    return subprocess.check_output(command, encoding="utf-8")


class Tidy:
    """For the sources of a build that is up to date."""

    def __init__(self, root, build):
        self.root, self.build = root, build
        self.passed = build / "tidy-passed"
        self.passed.mkdir(exist_ok=True)
        self.setup = output_of("clang-tidy", "--version") + (root / ".clang-tidy").read_text()
        self.commands = {(build / entry["file"]).resolve(): entry for entry in
                         json.loads((build / "compile_commands.json").read_text())}
        records = output_of("ninja", "-C", build, "--quiet", "-t", "deps").split("\n\n")
        self.inputs = {record.partition(":")[0]: record.split("\n    ")[1:] for record in records}
        self.digest_of = functools.cache(
            lambda name: hashlib.sha256((build / name).read_bytes()).hexdigest())

    def receipt(self, source):
        """The file whose presence says that it passed. None if the build has not compiled it."""
        entry = self.commands.get((self.root / source).resolve())
        inputs = entry and self.inputs.get(entry["output"])
        if not inputs:
            return None
        facts = [self.setup, entry["command"], *map(self.digest_of, inputs)]
        return self.passed / hashlib.sha256("\n".join(facts).encode()).hexdigest()

    def findings(self, sources):
        """Empty if all pass. They share a process, which takes a while to start."""
        due = {source: receipt for source in sources
               if not ((receipt := self.receipt(source)) and receipt.exists())}
        if not due:
            return ""
        done = subprocess.run(["clang-tidy", "--quiet", "-p", self.build, *due], cwd=self.root,
                              capture_output=True, encoding="utf-8")
        if done.returncode != 0:
            return f"{done.stdout}{done.stderr}exit status {done.returncode}"
        for receipt in filter(None, due.values()):
            receipt.touch()
        return ""
