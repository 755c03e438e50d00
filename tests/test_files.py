"""Sheets and schedulers' files as people have them."""

import itertools
import json
import random

import pytest

from harness import real_data
from test_importers import load, placements, pools, record, warns


def times(site):
    return {p["name"]: (p["start"][5:16], p["end"] and p["end"][5:16])
            for p in site.ok("list")["promises"]}


def test_refused_rows_give_exit_status_1(pool):
    text = "project,name,nodes,duration\na,x,6,1h\nb,y,6,1h\n"
    for more in ["--dry-run"], ["--json"]:
        pool.run("import", "csv", "-", "--pool", "p", *more, input=text, status=1)
    assert list(times(pool)) == ["x"]
    request = {"op": "import", "format": "csv", "pool": "p", "text": text.replace("a,x", "c,z")}
    pool.run("batch", input=json.dumps(request), status=1)


@pytest.mark.parametrize("header, cells, expected", [
    ("Start Date,Start Time,End Date,End Time", "2027-03-15,9:00,2027-03-16,5 PM",
     ("03-15T09:00", "03-16T17:00")),
    ("Date,From,To", "15-Mar-27,9:00,17:00", ("03-15T09:00", "03-15T17:00")),
    ("Date,Time,Duration", "2027-03-15,noon,1h", ("03-15T12:00", "03-15T13:00")),
    ("Start Date,Start Time,End Time", "2027-03-15,9:00,17:00", ("03-15T09:00", "03-15T17:00")),
    ("Date,Who", "2027-03-15,Ida", ("03-15T00:00", "03-16T00:00")),
    ("Start,End,Status", "3/15/27 9:00,4/2/27 9:00,Confirmed", ("03-15T09:00", "04-02T09:00")),
    ("Start,End", "15/03/2027,04/05/2027", ("03-15T00:00", "05-04T00:00")),
    ("Start,End", "2027-03-15,9999-12-31", ("03-15T00:00", None)),
    ("Duration,Notes,Who", "1h,ask first,Ida", ("03-01T00:00", "03-01T01:00")),
])
def test_a_sheets_times(pool, header, cells, expected):
    load(pool, "csv", f"Project,Name,Nodes,{header}\na,x,1,{cells}\n", pool="p")
    assert times(pool) == {"x": expected}


@pytest.mark.parametrize("header, rows, message", [
    ("Start,End", ["4/2/2027,4/5/2027"], "line 2: start: '4/2/2027' is ambiguous, and no other"),
    ("Start,End", ["3/15/2027,never", "16/3/2027,never", "4/2/2027,never"],
     "line 3 has the day first, and line 2 the month"),
    ("When,Duration", ["2027-03-15,1h"], "no 'start' column, but 'When' looks like one"),
    ("What,Duration", ["outage,1h"], "no 'kind' column, but 'What'"),
    ("Cluster,Duration", ["q,1h"], "no 'pool' column, but 'Cluster'"),
    ("Start,Start Date,Duration", ["2027-03-15,2027-03-16,1h"], "not a date and a time of day"),
    ("Status,Duration", ["maybe,1h"], "state: 'maybe'"),
])
def test_a_sheet_that_could_be_misread(pool, header, rows, message):
    pool.ok("pool.add", pool="q", nodes=1)
    text = f"Project,Nodes,{header}\n" + "".join(f"a,1,{row}\n" for row in rows)
    assert message in pool.ask("import", format="csv", pool="p", text=text)["message"]


def test_a_cancelled_row_need_not_be_complete(pool):
    reply = load(pool, "csv", "Project,Nodes,Duration,Status\na,,,Canceled\n", pool="p")
    assert reply["warnings"] == ["line 2: it is cancelled, and is left out"]


def test_an_inventory_makes_a_pool_of_each_kind(site):
    reply = load(site, "pools", "Name,Type,Cores,RAM (GB)\na1,fat,32,512\nb1,thin,8,16\n"
                                "a2,fat,32,512\na3,fat,32,256\n")
    assert pools(site, "hosts", "memory") == {
        "fat": ["a[1-2]", "512G"], "fat-2": ["a3", "256G"], "thin": ["b1", "16G"]}
    assert warns(reply, "line 5: .* the pool 'fat-2'")
    assert "line 3: the node 'c1' is listed twice" in site.ask(
        "import", format="pools", text="host,cores\nc1,1\nc1,2\n")["message"]


@pytest.mark.parametrize("heading", ["type", "model"])
def test_an_inventorys_types_may_be_in_any_letter_case(site, heading):
    reply = load(site, "pools", f"host,{heading},gpus\ng1,a100,4\ng2,A100,4\ng3,A100,4\n"
                                "g4,a100,8\ng5,A100,8\n")
    assert pools(site, "hosts") == {"A100": ["g[1-3]"], "A100-2": ["g[4-5]"]}
    assert reply["warnings"].count("line 2: 'a100' is taken for 'A100'") == 1


@pytest.mark.parametrize("typed", ["Ge\u0301ant", "G\u00e9ant.", "\uff27\u00e9ant", "G\u00c9ANT"])
def test_a_type_that_only_looks_different_is_the_same(site, typed):
    load(site, "pools", f"host,type\nn1,G\u00e9ant\nn2,{typed}\n")
    assert pools(site, "hosts") == {"G\u00e9ant": ["n[1-2]"]}


def test_machines_are_alike_however_their_settings_are_spelt(site):
    load(site, "pools", "host,type,cores,gpus,gpu model,features,notice\n"
                        'g1,gpu,64,4,H100,"ib,nvme",1h\ng2,gpu,64.0,4,h100,NVMe; ib,60m\n')
    assert pools(site, "hosts", "gpu_model") == {"gpu": ["g[1-2]", "H100"]}


def test_counts_of_one_type_in_two_letter_cases_are_ambiguous(site):
    reply = site.ask("import", format="pools", text="type,nodes\nA100,4\na100,2\n")
    assert "line 3: the pool 'A100' is listed twice, in this or another letter" in reply["message"]


def test_exported_pools_keep_their_letter_case(site):
    for name, nodes in ("A100", "g1"), ("a100", "g2"):
        site.ok("pool.add", pool=name, nodes=nodes)
    text = site.run("export", "pools").stdout
    for name in "A100", "a100":
        site.ok("pool.remove", pool=name)
    load(site, "pools", text)
    assert pools(site, "hosts") == {"A100": ["g1"], "a100": ["g2"]}


def test_a_real_inventory(site):
    load(site, "pools", real_data("gpu/alibaba-2023-nodes.csv").read_text())
    found = pools(site, "nodes", "cores", "memory", "gpus")
    assert len(found) == 15 and found["G2"] == [549, 96, "384G", 8]
    assert sum(nodes * gpus for nodes, _, _, gpus in found.values()) == 6212


@pytest.mark.parametrize("form", ["slurm-conf", "scontrol"])
@pytest.mark.parametrize("joint", [" ", "\n   "])
def test_a_real_listing_of_nodes(site, form, joint):
    text = real_data("scontrol/show-node-26.05.txt").read_text()
    for key in "CPUAlloc", "Gres", "OS", "RealMemory", "State":
        text = text.replace(f" {key}=", f"{joint}{key}=")
    assert load(site, form, text)["refused"] == []
    assert sorted(pools(site, "nodes", "cores", "memory", "gpus", "down").values()) == [
        [2, 16, "15867M", 4, 0], [4, 16, "15867M", 4, 0], [4, 16, "15867M", 4, 0],
        [10, 16, "15867M", 0, 0]]


def test_no_pool_is_named_like_a_node_of_another(site):
    load(site, "slurm-conf", "NodeName=gpu-1 CPUs=1\nNodeName=gpu-3 CPUs=2\nNodeName=gpu-2 CPUs=3\n"
                             "NodeName=login1 CPUs=4\nNodeName=login CPUs=5")
    assert pools(site, "hosts") == {"gpu": ["gpu-1"], "gpu-pool2": ["gpu-3"],
                                    "gpu-pool3": ["gpu-2"], "login-2": ["login1"],
                                    "login": ["login"]}


@pytest.mark.parametrize("words, text", [
    (["import", "slurm-conf"],
     "# M\xfcller\nNodeName=x1 CPUs=1 # caf\xe9\nNodeName=x2 Features=%s"),
    (["import", "maui"], "# M\xfcller\nSRCFG[a] HOSTLIST=n1 USERLIST=%s"),
    (["import", "scontrol"], record("a", "n1", "Users=%s Comment=M\xfcller")),
    (["import", "csv"], "pool,project,nodes,duration,who\n# \xe9, \"x\np,%s,1,1h,M\xfcller"),
    (["config", "apply"], "# M\xfcller\n[project a]\nmembers = %s ; caf\xe9"),
])
def test_a_stray_byte_matters_only_where_it_is_used(site, words, text):
    site.ok("pool.add", pool="p", nodes="n1")
    done = site.run(*words, "-", input=text % "j\xf8rn", encoding="latin-1", status=2)
    assert "not UTF-8" in done.stderr
    site.run(*words, "-", input=text % "jorn", encoding="latin-1")


@pytest.mark.parametrize("form, head, entries", [
    ("maui", "", ["SRCFG[any] TASKCOUNT=1", "SRCFG[a] TASKCOUNT=1 HOSTLIST=n1,n2",
                  "SRCFG[b] TASKCOUNT=1 HOSTLIST=n1,n3", "SRCFG[c] HOSTLIST=n3"]),
    ("csv", "project,name,kind,nodes,cores,on,start,reservation,duration\n",
     ["a,a,lease,,6,,,,9h", "b,b,,1,,n[1-2],,,9h", "c,c,,,,n1,+1h,,1h", "b,d,,1,,,,b/b,1h"]),
    ("csv", "project,name,nodes,gang,duration,deadline,on\n",
     ["a,a,8,1,1h,+4h,", "b,b,3,3,1h,+1h,", "c,c,1,,1h,,n1", "d,d,2,1,1h,+4h,"]),
])
def test_entries_that_fit_together_do_in_any_order(site, form, head, entries):
    site.ok("pool.add", pool="p", nodes="n[1-4]", cores=4)
    for order in itertools.permutations(entries):
        reply = load(site, form, head + "\n".join(order), pool="p")
        assert (len(reply["imported"]), reply["refused"]) == (4, []), order
        assert site.ok("verify")["disagreements"] == []
        for name in sorted(reply["imported"], reverse=True):
            site.ok("release", id=name)


def test_what_runs_stays_on_its_nodes_after_the_import(site):
    site.ok("pool.add", pool="p", nodes="n[1-3]")
    text = "project,name,nodes,placement,on,duration\na,a,1,n1,,1h\nb,b,,,n1,1h\nc,c,1,,,1h\n"
    assert load(site, "csv", text, pool="p")["refused"] == ["b/b"]
    taken = placements(site)["c/c", "p"]
    assert not site.ask("reserve", pool="p", project="d", on=taken, duration="1h")["ok"]


def test_slurms_accounts_do_not_let_in_more_than_its_users(site):
    site.ok("pool.add", pool="p", nodes="n[1-2]")
    site.ok("project.set", project="bio", members=["ann", "bob"])
    reply = load(site, "scontrol", record("r", "n[1-2]", "Users=ann Accounts=bio"))
    assert warns(reply, "here it is open to the user 'ann'$")
    lease = {"pool": "p", "project": "bio", "reservation": "bio/r", "nodes": 1,
             "start": "2027-03-02 10:00", "duration": "1h"}
    assert site.ask("lease", **lease, **{"as": "bob"})["reason"] == "access"
    site.ok("lease", **lease, **{"as": "ann"})


@pytest.mark.parametrize("lists, who", [
    ("USERLIST=ann,!bob QOSLIST=high", "the user 'ann' except the user 'bob'"),
    ("CLASSLIST=batch", "the project 's'"),
    ("USERLIST=ALL", "the project 's'"),
    ("USERLIST=ann* ACCOUNTLIST=bio", "the user 'ann', the project 'bio'"),
    ("USERLIST=ann ACCOUNTLIST=bio", None),
    ("USERLIST=ALL,!bob", None),
])
def test_a_change_in_who_may_enter_is_told(pool, lists, who):
    said = [text.partition("here it is open to ")[2]
            for text in load(pool, "maui", f"SRCFG[s] TASKCOUNT=1 {lists}")["warnings"]]
    assert list(filter(None, said)) == ([who] if who else [])


def test_a_slurm_reservation_keeps_its_gpus(site):
    site.ok("pool.add", pool="p", nodes="g[1-2]", cores=8, gpus=4)
    cores = "NodeCnt=2\nNodeName=g1 CoreIDs=0-1\nNodeName=g2 CoreIDs=0-1\n"
    load(site, "scontrol", record("r", "g[1-2]", cores + "TRES=cpu=4,gres/gpu=6,gres/gpu:a=6"))
    slots = {"slot": {"cores": 1, "gpus": 1}, "start": "2027-03-02 10:00", "duration": "1h"}
    assert site.ask("lease", pool="p", project="a", slots=3, **slots)["offers"]["size"] == 2


def test_numbers_as_a_spreadsheet_shows_them(site):
    load(site, "pools", "```csv\npool,nodes,memory_gb,rate\na,1.2E+03,5.12E+02,5E-05\n"
                        "b,1,64 gb,0\n```")
    assert pools(site, "nodes", "memory") == {"a": [1200, "512G"], "b": [1, "64G"]}
    assert site.ok("pool.list")["pools"][0]["rate"] == 0.00005


@pytest.mark.parametrize("row, memory", [
    ("a;1;1\xa0536;;", "1536G"), ("a;1;1,5;;", "1536M"), ("a;1;1.1250;;", "1152M"),
    ("a;1;0.125;;0.125", "128M"), ("a;1;1.536E+03;;", "1536G"), ("a,1,1.125,,1.125", "1152M"),
    ("a;1;1.536;;", None), ("a;1;;1.536 GB;", None), ("a;1;1;;1.200", None),
    ('a,1,"1,536",,', None)])
def test_a_mark_for_thousands_is_not_taken_for_decimals(site, row, memory):
    text = row[1].join(["pool", "nodes", "memory_gb", "memory", "rate"]) + "\n" + row
    reply = site.ask("import", format="pools", text=text)
    if memory:
        assert pools(site, "memory", "nodes") == {"a": [memory, 1]}
    else:
        assert "is ambiguous" in reply["message"]


def test_no_node_of_a_listing_is_lost_to_colour_codes(site):
    text = "\x1b[32mNodeName=a1\x1b[0m CPUTot=2\nNodeName=a2 CPUTot=2"
    assert "line 1: CPUTot" in site.ask("import", format="slurm-conf", text=text)["message"]


def test_settings_pasted_with_no_break_spaces(site):
    site.ok("config.apply", text="[project a]\nmembers =\xa0ann,\xa0bo\n")
    assert site.ok("project.list")["projects"][0]["members"] == ["ann", "bo"]


@pytest.mark.parametrize("seed", range(20))
def test_a_full_pool_is_imported_in_a_random_order(site, seed):
    """Each node has a promise of its own from now on, and each pin has that node in it."""
    rng = random.Random(seed)
    site.ok("pool.add", pool="p", nodes="n[0-7]", cores=4)
    rows = []
    for node in range(8):
        pin = ",".join(f"n{n}" for n in {node, *rng.sample(range(8), rng.randrange(3))})
        size = rng.choice([f'1,,,"{pin}"', "1,,,", f'1,,,"{pin}"', ',1,cores=4,'])
        rows.append(f"{rng.choice(['lease', 'reservation'])},p{node},{size},{rng.randint(1, 3)}h")
    rng.shuffle(rows)
    text = "kind,project,nodes,slots,slot,on,duration\n" + "\n".join(rows)
    assert load(site, "csv", text, pool="p")["refused"] == []
    assert site.ok("verify")["disagreements"] == []
    site.restart()
    assert site.ok("conflicts")["conflicts"] == []


def test_pools_get_their_gpu_model_and_features(site):
    load(site, "slurm-conf", "NodeName=a1 CPUs=8 Gres=gpu:a100:4 Features=nvme,ib\n"
                             "NodeName=b1 CPUs=8 Gres=gpu:t4:1,gpu:l4:1\nNodeName=c1 Gres=gpu:1")
    load(site, "scontrol", "NodeName=d1 CPUTot=8 AvailableFeatures=ib Gres=gpu:v100:2(S:0)")
    load(site, "pools", "host,cores,gpu,model\ne1,8,2,T4\nf1,8,0,R740")
    found = {p["pool"]: (p.get("gpu_model"), p.get("features") or [])
             for p in site.ok("pool.list")["pools"]}
    assert found == {"a": ("a100", ["ib", "nvme"]), "b": (None, ["l4", "t4"]), "c": (None, []),
                     "d": ("v100", ["ib"]), "T4": ("T4", []), "R740": (None, [])}


def test_mauis_features_choose_the_pool(site):
    load(site, "slurm-conf", "NodeName=a1 Features=ib\nNodeName=b[1-2] Features=ib,fast")
    reply = load(site, "maui", "SRCFG[s] TASKCOUNT=1 NODEFEATURES=ib:fast\n"
                               "SRCFG[t] HOSTLIST=a1 NODEFEATURES=slow")
    assert list(placements(site)) == [("s/s", "b"), ("t/t", "a")]
    assert warns(reply, "line 2: NODEFEATURES is left out")


def test_a_slurm_comment_is_the_note(site):
    site.ok("pool.add", pool="p", nodes="n[1-4]")
    load(site, "scontrol", record("r", "n1", "Users=a\n Comment=had Nodes=n[1-4] until May"))
    shown = site.ok("show", id="r/r")
    assert (shown["note"], shown["placement"]) == ("had Nodes=n[1-4] until May", "n1")
