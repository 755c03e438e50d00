"""Which QoS `follow slurm` takes for its own, with commands that only replay files."""

import pytest

FILES = {
    "scontrol": '#!/bin/sh\nfor word; do\n'
                '[ ! -f "${0%/*}/$word" ] || exec cat "${0%/*}/$word"; done',
    "sacctmgr": '#!/bin/sh\n[ "$1" != -i ] || echo "$*" >>"$0.log"\n'
                '[ "$4" != transactions ] || exec cat "${0%/*}/$5"\n'
                '[ "$3" != show ] || cat "${0%/*}/$4.txt"',
    "squeue": "#!/bin/sh", "sacct": "#!/bin/sh", "sacctmgr.log": "",
    "config": "ClusterName = lab\nAccountingStorageType = accounting_storage/slurmdbd",
    "partition": "PartitionName=all Default=YES",
    "reservation": "No reservations in the system",
    "node": "NodeName=n1 CoresPerSocket=4 Sockets=2 CPUTot=8 RealMemory=65536 State=IDLE "
            "Partitions=all",
}
OWN = "prio|1000|cpu=8|prio"
HOLDERS = "phys||normal,prio,prio-reserved|root"
ALIKE = f"{OWN}\nprio-reserved|1000||prio-reserved"
LIMITED = "5001|root|(name='prio')|grp_tres = if (id=2, '1=8', grp_tres)"


def added(name, time, actor="root", more=""):
    return f"{time}|{actor}|{name}|mod_time={time}, description='{name}', priority=1000{more}"


def changes(site, qos, associations, *runs, own=added("prio", 5000), modified=LIMITED):
    """What sacctmgr is told to change, and what the first run of the follower warns of."""
    folder = site.folder / "slurm"
    folder.mkdir()
    for name, text in {**FILES, "qos.txt": qos, "association.txt": associations,
                       "Action=Add QOS": f"{own}\n{added('prio-reserved', 5002)}",
                       "Action=Modify QOS": modified}.items():
        (folder / name).write_text(text + "\n")
        (folder / name).chmod(0o755)
    site.now = None
    site.env["PATH"] = f"{folder}:{site.env['PATH']}"
    site.ok("pool.add", pool="n", nodes="n1", cores=8, memory="64G")
    site.ok("pool.set", pool="n", cluster="lab")
    site.ok("policy.set", pool="n", project="phys", owns=1, qos="prio")
    warnings = [site.run("follow", "slurm", option).stderr for option in runs]
    return (folder / "sacctmgr.log").read_text().strip(), warnings[0]


@pytest.mark.parametrize("qos, associations", [
    ("prio-reserved|1000||prio-reserved", "phys||normal|root"),
    (f"{OWN}\nprio-reserved|1000||for the night shift", HOLDERS),
    (f"{OWN}\nprio-reserved|5||prio-reserved", HOLDERS),
    (f"{OWN}\nprio-reserved|1000|cpu=4|prio-reserved", HOLDERS),
    ("prio|1000||prio\nprio-reserved|1000||prio-reserved", HOLDERS),
    (f"{OWN}\nprio-reserved|1000||prio-reserved", f"{HOLDERS}\nbio||prio-reserved|root"),
], ids=["alone", "described", "own priority", "limited", "beside no limit", "for others"])
def test_a_sites_own_qos_is_left_alone(site, qos, associations):
    changed, warnings = changes(site, qos, associations, "--once", "--undo")
    assert changed == "" and "the site has a QoS of that name" in warnings


@pytest.mark.parametrize("modified", [
    LIMITED.replace("5001", "4000"), LIMITED.replace("5001", "5003"),
    LIMITED.replace("root", "ann"), LIMITED.replace("prio", "other"),
    "5001|root|(name='prio')|priority=1000",
], ids=["long before", "afterwards", "by another", "of another", "not limited"])
def test_a_pair_that_only_looks_like_an_older_followers_is_left_alone(site, modified):
    changed, warnings = changes(site, ALIKE, HOLDERS, "--once", "--undo", modified=modified)
    assert changed == "" and "the site has a QoS of that name" in warnings


@pytest.mark.parametrize("qos, associations, own", [
    (ALIKE, HOLDERS, added("prio", 4000)),
    (ALIKE, HOLDERS, added("prio", 5000, actor="ann")),
    (ALIKE, HOLDERS, added("prio", 5000, more=", max_wall=60")),
    (ALIKE, f"{HOLDERS}\nbio||prio|root", added("prio", 5000)),
    (ALIKE.replace("1000", "7"), HOLDERS, added("prio", 5000)),
], ids=["older", "another's", "with settings", "given to others", "changed"])
def test_an_older_followers_companion_is_undone_without_the_sites_qos(site, qos, associations, own):
    changed, _ = changes(site, qos, associations, "--undo", own=own)
    assert changed.splitlines()[1:] == ["-i modify qos where name=prio set GrpTRES=cpu=-1",
                                        "-i delete qos where name=prio-reserved"]
