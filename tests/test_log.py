"""The log gives each size as it was, whatever the promise or its pool has become."""

import shutil

import pytest

from harness import ROOT

SIZE = ("nodes", "unit", "cores", "gpus", "slots", "slot")


def size_of(sized):
    """The log doesn't count the GPUs of whole nodes."""
    return {"nodes": sized["nodes"]} if "nodes" in sized else {
        name: sized[name] for name in SIZE if name in sized}


@pytest.mark.parametrize("op, times, sizes, changes", [
    ("lease", {}, [{"gpus": 8}, {"gpus": 4}, {"gpus": 2}], ["GPUs 8 -> 4", "GPUs 4 -> 2"]),
    ("lease", {}, [{"gpus": 32}, {"gpus": 3}], ["size 2 nodes -> 3 GPUs"]),
    ("contract", {"deadline": "+2d"}, [{"gpus": 8}, {"gpus": 4}, {"nodes": 1}, {"cores": 5}],
     ["GPUs 8 -> 4", "size 4 GPUs -> 1 node", "size 1 node -> 5 cores"]),
], ids=["GPUs", "whole nodes", "contract"])
def test_each_entry_has_the_size_that_was_granted(either, op, times, sizes, changes):
    site = either
    site.ok("pool.add", pool="g", nodes="g[1-4]", cores=32, memory="64G", gpus=16)
    granted = [site.ok(op, pool="g", project="a", name="x", duration="1h", **times, **sizes[0])]
    granted += [site.ok("update", id="a/x", **size) for size in sizes[1:]]
    site.ok("pool.set", pool="g", cores=64, gpus=32)
    for entries in (site.ok("log")["entries"], site.ok("feed", after=0)["entries"]):
        asked = [entry for entry in entries if entry["action"] in (op, "update")]
        assert list(map(size_of, asked)) == list(map(size_of, granted))
        assert [size_of(entry["was"]) for entry in asked[1:]] == list(map(size_of, granted[:-1]))
    assert site.ok("verify")["disagreements"] == []
    table = site.run("log", "a/x").stdout
    assert [change for change in changes if change not in table] == []


def test_catching_up_ends_at_the_latest_size(either):
    """The contract once had more cores than a promise may have nodes."""
    site = either
    site.ok("pool.add", pool="g", nodes="g[1-3000]", cores=4096, gpus=8)
    site.ok("lease", pool="g", project="a", name="x", gpus=6, duration="1h")
    for words in ("contract --pool g --project a --name k --cores 11000000 --duration 1h"
                  " --deadline +2d", "update a/k --nodes 1", "update a/x --gpus 4",
                  "update a/x --gpus 2"):
        site.run(*words.split())
    caught_up = [site.ok("list"), site.ok("forecast", pool="g", unit="gpus")]
    assert site.ok("show", id="a/x")["gpus"] == 2
    assert site.ok("log", id="a/k")["entries"][0]["cores"] == 11_000_000
    site.restart()
    assert [site.ok("list"), site.ok("forecast", pool="g", unit="gpus")] == caught_up
    assert site.ok("verify")["disagreements"] == []


def test_entries_of_format_4_have_their_slots(site):
    shutil.copy(ROOT / "tests" / "samples" / "format-4.db", site.db)
    site.now = "2027-03-04T13:00:00Z"
    before = size_of(site.ok("show", id="bio/gpu"))
    assert before["slot"] == {"cores": 2, "memory": "8G", "gpus": 1}
    entries = site.ok("log", id="bio/gpu")["entries"]
    sizes = entries + [entry["was"] for entry in entries if "was" in entry]
    assert len(sizes) > len(entries) and all(size_of(size) == before for size in sizes)
