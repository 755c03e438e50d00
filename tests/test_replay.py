import gzip
import json
import random

import pytest

from harness import ROOT, real_data

EXAMPLE = ROOT / "examples" / "jobs.swf"


def replay(site, trace, *options):
    return json.loads(site.run("replay", str(trace), "--json", *options).stdout)


def naive_waits(jobs, nodes):
    leases, waits = [], []
    for submit, ran, size, length in sorted(jobs, key=lambda job: job[0]):
        leases = [lease for lease in leases if lease[3] > submit]
        start = submit
        while any(sum(n for s, e, n, _ in leases if s <= t < e) + size > nodes
                  for t in range(start, start + length)):
            start += 1
        leases.append((start, start + length, size, start + min(ran, length)))
        waits.append(start - submit)
    return sorted(waits)


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_a_naive_replay(site, seed):
    draw = random.Random(seed)
    jobs = [(draw.randrange(900), draw.randint(1, 12), draw.randint(1, 8), draw.randint(1, 12))
            for _ in range(200)]
    (site.folder / "t.swf").write_text("".join(
        f"1 {submit} -1 {ran} 1 -1 -1 {size} {length}\n" for submit, ran, size, length in jobs))
    result, waits = replay(site, site.folder / "t.swf", "--nodes", "8"), naive_waits(jobs, 8)
    assert [result[key] for key in ("total_wait", "wait_p50", "wait_p99", "wait_max")] == [
        sum(waits), waits[99], waits[197], waits[199]]
    busy = sum(min(ran, length) * size for _, ran, size, length in jobs)
    assert result["utilisation"] == pytest.approx(busy / 8 / result["span"])


def test_the_example_plain_and_gzipped(site):
    # Job 2 waits for job 1's whole request, and job 4 for job 2. Job 6 comes as job 1 is released.
    (site.folder / "t.gz").write_bytes(gzip.compress(EXAMPLE.read_bytes().replace(b"\n", b"\r\n")))
    for trace in EXAMPLE, site.folder / "t.gz":
        result = replay(site, trace)
        assert (result["jobs"], result["skipped"], result["total_wait"]) == (5, 1, 3540 + 10620)
    assert replay(site, EXAMPLE, "--nodes", "32")["skipped"] == 4
    assert not site.db.exists()


def test_progress_only_on_a_terminal(site):
    assert "of 6 jobs" in site.on_terminal("replay", str(EXAMPLE))
    assert site.run("replay", str(EXAMPLE)).stderr == ""


@pytest.mark.parametrize("content, message", [
    (b"; MaxProcs: 4\n1 0 -1 ten 1 -1 -1 1 1\n", "line 2: run time: 'ten'"),
    (b"; MaxProcs: 4\n1 0 -1 5\n", "line 2: the job has 4 fields"),
    (b"1 0 -1 99999999999999999999 1 -1 -1 1 1\n", "too large"),
    (b"1 0 -1 5 1 -1 -1 7 1\n", "give --nodes; its largest job needs 7"),
    (b"", "no jobs"),
    (gzip.compress(EXAMPLE.read_bytes(), mtime=0)[:-30], "cut short"),
    (b"1" * 2_000_000, "limit"),
], ids=range(7))
def test_bad_traces(site, content, message):
    (site.folder / "t").write_bytes(content)
    assert message in site.run("replay", str(site.folder / "t"), status=2).stderr


@pytest.mark.parametrize("name, options, expected", [
    ("KTH-SP2-1996", ["--nodes", "100"], [28481, 8, 4637985779]),
    ("NASA-iPSC-1993-3.1-cln", [], [18066, 173, 73468]),
    ("HPC2N-2002-head", [], [3145, 25]),
    ("LLNL-Atlas-2006-2.1-cln", [], [36600, 7178]),
    ("cerit-wagap-2013", ["--nodes", "1600"], [17898, 2]),
])
def test_real_traces(site, name, options, expected):
    result = replay(site, real_data(f"swf/{name}.swf.gz"), *options)
    assert [result["jobs"], result["skipped"], result["total_wait"]][:len(expected)] == expected


@pytest.mark.parametrize("header, nodes", [("; MaxNodes: 3", 3),
                                           ("; MaxProcs: -1\n; MaxNodes: 3", 3),
                                           ("; MaxProcs: 8\n; MaxNodes: 3", 8)])
def test_max_nodes_stands_in_for_max_procs(site, header, nodes):
    done = site.run("replay", "-", "--json", input=header + "\n1 0 -1 5 1 -1 -1 1 5\n")
    assert json.loads(done.stdout)["nodes"] == nodes
