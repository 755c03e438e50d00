import csv
import re
import subprocess

from harness import ROOT, real_data

README = (ROOT / "README.md").read_text()


def test_its_commands_work_with_no_set_up(site):
    site.env["EARMARK_DB"] = str(site.folder / "readme.db")
    lines = "".join(re.findall(r"```sh\n(.*?)```", README, re.S)).splitlines()
    assert len(lines) > 10
    for line in lines:
        done = subprocess.run(line, shell=True, cwd=site.folder, env=site.env, capture_output=True)
        assert done.returncode == line.endswith("# refused"), (line, done.stderr)


def test_its_refusal_is_the_real_one(site):
    site.env["TZ"], site.now = "America/Denver", "2027-03-01 09:00"
    first, shown = re.search(r"```sh\n(.*?)```\s+```text\n(.*?)```", README, re.S).groups()
    for line in first.splitlines()[1:]:
        done = site.run(*line.split("#")[0].split()[1:], status=line.endswith("# refused"))
    assert re.sub(r"\S+/earmark (.*) --now '.*?'", r"earmark \1", done.stdout) == shown


def test_every_operation_is_in_the_reference(site):
    manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    for operation in site.ok("operations")["operations"]:
        for name in [operation["op"], *(field["name"] for field in operation["fields"])]:
            assert f"`{name}`" in manual


def test_a_real_site(site):
    path = real_data("cloudlab-types.csv")
    assert "Imported 18 pools" in site.run("import", "pools", str(path)).stdout
    pools = {pool["pool"]: pool for pool in site.ok("pool.list")["pools"]}
    for row in csv.DictReader(path.read_text().splitlines()):
        assert [str(pools[row["type"]][key]) for key in ("nodes", "cores", "memory", "gpus")] == [
            row["nodes"], row["cores_per_node"], row["memory_gb"] + "G", row["gpus_per_node"]]
        site.ok("reserve", pool=row["type"], project="a", nodes=3, duration="2h")
        assert site.ok("forecast", pool=row["type"])["steps"][0]["free"] == int(row["nodes"]) - 3
