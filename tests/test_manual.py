"""The README and docs/: their commands run, their output is the real one, and their links lead
somewhere.

A page's `sh` and `console` blocks run in order, in one shell and on a new database. A command must
succeed, unless its comment is "refused". Indented commands need more than that, such as root or
Slurm, so of most only the spelling is checked.
"""

import csv
import re
import subprocess
import textwrap

import pytest

from harness import DAY, EPOCH, HOUR, OPTIMISED, ROOT, real_data
from serving import Server

PAGES = {str(path.relative_to(ROOT)): path.read_text()
         for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
PORTAL_GUIDE = "docs/guides/writing-a-portal.md"
# Slurm's guide is followed in test_slurm.py.
RUNNABLE = [page for page, text in PAGES.items() if re.search("```(sh|console)", text)
            and page not in (PORTAL_GUIDE, "docs/guides/slurm.md")]
NOW = EPOCH + 9 * HOUR
# Stops the clock, for the commands that don't set it themselves.
PRELUDE = f"""earmark() {{
    [[ " $* " == *" --now "* ]] || set -- --now {NOW} "$@"
    (exec -a earmark "$PROGRAM" "$@")
}}
"""


def examples_in(text):
    """Each command, with the output that is shown for it or else None."""
    for kind, block in re.findall(r"```(sh|console)\n(.*?)```", text, re.S):
        block = textwrap.dedent(block)
        if kind == "sh":
            yield from ((command, None) for command in re.split(r"(?<!\\)\n", block.strip()))
        else:
            yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def transcript(site, commands):
    """Each command's output and exit status."""
    (site.folder / "examples").symlink_to(ROOT / "examples")
    script = "".join(f"{command}\nprintf '\\0%d\\0' $?\n" for command in commands)
    script = re.sub(r"--now \+(\d+)d", lambda days: f"--now {NOW + int(days[1]) * DAY}", script)
    output = subprocess.run(["bash", "-c", PRELUDE + script], cwd=site.folder, encoding="utf-8",
                            env={**site.env, "PROGRAM": site.program}, timeout=600,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    output = re.sub(f" --now {NOW}|earmark: created the database .*\n", "", output)
    parts = output.split("\0")
    return list(zip(parts[::2], map(int, parts[1::2])))


def follow(site, page):
    examples = list(examples_in(PAGES[page]))
    assert examples
    results = transcript(site, [command for command, _ in examples])
    for (command, shown), (output, status) in zip(examples, results, strict=True):
        comment = command.partition(" # ")[2]
        assert status == (comment == "refused"), (command, output)
        assert shown is not None or '"ok":false' not in output, (command, output)
        if shown is not None:
            assert output.rstrip() == shown.rstrip(), command
        if comment in ("priority", "normal"):
            assert re.search(f"Tier: +{comment}", output), command


@pytest.mark.parametrize("page", RUNNABLE)
def test_a_page_can_be_followed(site, page):
    follow(site, page)


@pytest.mark.parametrize("page, pool", [
    ("docs/guides/kubernetes.md", {"pool": "h100", "nodes": "g[1-4]", "gpus": 8}),
    ("docs/guides/slurm.md", {"pool": "n", "nodes": "n[01-04]"})])
def test_what_a_guide_does_beside_the_scheduler_works(site, page, pool):
    site.now = NOW
    site.ok("pool.add", **pool)
    commands = [command.removesuffix(" --wait") for command
                in re.findall(r"^    (earmark (?!follow|wait).*)", PAGES[page], re.M)]
    assert len(commands) >= 4
    for command, (output, status) in zip(commands, transcript(site, commands), strict=True):
        assert status == 0, (command, output)


def test_a_portal_can_be_written(site):
    site.now = NOW
    with Server(site) as server:
        site.env.update(EARMARK_SERVER=server.url, EARMARK_TOKEN=server.admin)
        follow(site, PORTAL_GUIDE)


def test_every_command_and_option_that_is_shown_exists(site):
    site.program = OPTIMISED
    commands = {operation["op"].replace(".", " ")
                for operation in site.ok("operations")["operations"]}
    families = {command.split()[0] for command in commands if " " in command} | {"follow"}
    options = {}
    for text in PAGES.values():
        for words in re.findall(r"(?:^ {4}|^\$ |`|\| )earmark ([a-z][^`#|&\n]*)", text, re.M):
            command = tuple(words.split(" --")[0].split()[:1 + (words.split()[0] in families)])
            options.setdefault(command, set()).update(re.findall(r" (--[a-z-]+)", words))
    assert len(options) > 15
    for command, used in options.items():
        helped = site.run(*command, "--help").stdout
        assert not [option for option in used if option not in helped], command


def anchors_in(text):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", text, flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)(.*?)\)", (ROOT / page).read_text()):
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors_in(target.read_text())):
                broken.append((page, link))
    assert not broken


def test_no_table_is_cut_in_two():
    assert not [(page, row) for page, text in PAGES.items()
                for row in re.findall(r"\n\n(\|.*)\n(?!\| *:?-)", text)]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\]\((\S+\.md)\)", PAGES["README.md"])) == set(PAGES) - {"README.md"}


def test_the_code_names_only_pages_that_exist():
    sources = [path for folder in ("src", "include", "web", "examples", "scripts", "bench",
                                   "bindings", "packaging", "debian")
               for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {name.decode() for path in sources
             for name in re.findall(rb"docs/[\w/-]+\.md", path.read_bytes())}
    assert named and named <= set(PAGES)


def test_the_architecture_names_only_files_that_exist():
    text = "".join(PAGES[f"docs/{page}.md"] for page in ("architecture", "format", "testing"))
    named = re.findall(r"`([\w/]+\.(?:[ch]|py))`", text)
    paths = [str(path) for folder in ("src", "include", "tests", "web")
             for path in (ROOT / folder).rglob("*")]
    assert len(named) > 20
    assert not [name for name in named if not any(path.endswith(f"/{name}") for path in paths)]


def test_the_index_has_each_command_once_and_marks_those_for_admins(site):
    site.program = OPTIMISED
    cells = "".join(re.findall(r"^\| (`.*?) \|", PAGES["docs/commands.md"], re.M))
    indexed = [(name.replace(".", " "), bool(mark))
               for name, mark in re.findall(r"`(.*?)`(\*?)", cells)]
    commands = re.findall(r"^  ([a-z][\w-]*(?: [a-z]+)?) +[A-Z]", site.run("help").stdout, re.M)
    assert sorted(name for name, _ in indexed) == sorted(commands)
    fields = {operation["op"].replace(".", " "): operation["fields"]
              for operation in site.ok("operations")["operations"]}
    assert set(fields) <= set(commands)
    for command, marked in indexed:
        helped = " ".join(site.run(*command.split(), "--help").stdout.split())
        assert marked == ("For admins." in helped), command
        # The manual leaves the fields to the help.
        for field in fields.get(command, []):
            assert field["help"] and field["help"] in helped, (command, field["name"])


def test_a_real_site(site):
    path = real_data("cloudlab-types.csv")
    assert "Imported 18 pools" in site.run("import", "pools", str(path)).stdout
    pools = {pool["pool"]: pool for pool in site.ok("pool.list")["pools"]}
    for row in csv.DictReader(path.read_text().splitlines()):
        assert [str(pools[row["type"]][key]) for key in ("nodes", "cores", "memory", "gpus")] == [
            row["nodes"], row["cores_per_node"], row["memory_gb"] + "G", row["gpus_per_node"]]
        site.ok("reserve", pool=row["type"], project="a", nodes=3, duration="2h")
        assert site.ok("forecast", pool=row["type"])["steps"][0]["free"] == int(row["nodes"]) - 3
