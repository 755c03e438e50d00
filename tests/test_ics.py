"""`export ics`, as another implementation of RFC 5545 reads it."""

import io
from datetime import datetime, timedelta, timezone

import icalendar
import pytest
import recurring_ical_events
from dateutil import rrule, tz

from harness import DAY, EPOCH, HOUR, seconds, utc


def export(site, *options):
    data = site.run("export", "ics", *options, encoding=None).stdout
    *lines, last = data.split(b"\r\n")
    assert last == b"" and all(len(line) <= 75 and line.decode().isprintable() for line in lines)
    return data


def events(site, *options):
    return icalendar.Calendar.from_ical(export(site, *options)).walk("VEVENT")


def moment(time):
    return datetime.fromtimestamp(time, timezone.utc)


def expanded(site, *options, days=420):
    calendar = icalendar.Calendar.from_ical(export(site, *options))
    found = recurring_ical_events.of(calendar).between(moment(EPOCH), moment(EPOCH + days * DAY))
    return sorted((utc(event["DTSTART"].dt.timestamp()), utc(event["DTEND"].dt.timestamp()),
                   int(event["SUMMARY"].split()[1])) for event in found)


def occurrences(site, days=420):
    return [(o["start"], o["end"], o["nodes"])
            for o in site.ok("show", id="a/s", end=EPOCH + days * DAY)["occurrences"]]


def test_text_survives_and_uids_stay(pool):
    name = "a;b,c\\d: " + "研" * 80
    pool.ok("lease", pool="p", project="é", name=name, nodes=2, start="+1h", duration="2h")
    pool.ok("outage", pool="p", name="fan", nodes=1)
    outage, lease = events(pool)
    assert lease["SUMMARY"] == f"é/{name}: 2 nodes of p" and lease["DTSTAMP"].dt == moment(EPOCH)
    assert (lease["DTSTART"].dt, lease["DTEND"].dt) == (moment(EPOCH + HOUR),
                                                        moment(EPOCH + 3 * HOUR))
    assert outage["DTEND"].dt.year == 2037 and outage["DESCRIPTION"].endswith("\nIt has no end.")
    pool.ok("update", id=f"é/{name}", nodes=3, start="+2h")
    assert [event["UID"] for event in events(pool, "--project", "é")] == [lease["UID"]]
    pool.ok("release", id=f"é/{name}")
    pool.ok("lease", pool="p", project="é", name=name, nodes=2, start="+1d", duration="2h")
    assert [(event["STATUS"], event["UID"] == lease["UID"])
            for event in events(pool, "--project", "é", "--all")] == [
        ("CANCELLED", True), ("CONFIRMED", False)]


def test_an_empty_calendar_is_valid(pool):
    assert [part.name for part in icalendar.Calendar.from_ical(export(pool)).subcomponents] == [
        "VTIMEZONE"]
    assert "no pool 'q'" in pool.run("export", "ics", "--pool", "q", status=2).stderr


@pytest.mark.parametrize("zone, rule, start, length", [
    ("America/Denver", "FREQ=WEEKLY;BYDAY=MO,WE", "2027-03-02 09:00", {"duration": "2h"}),
    ("America/Denver", "FREQ=DAILY", "2027-03-02 18:00", {"end": "2027-03-03 08:00"}),
    ("America/Denver", "FREQ=DAILY", "2027-03-02 18:00", {"duration": "14h"}),
    ("America/Denver", "FREQ=DAILY", "2027-03-14 02:30", {"duration": "10m"}),
    ("America/Denver", "FREQ=DAILY;COUNT=300", "2027-02-01 01:30", {"duration": "10m"}),
    ("Australia/Lord_Howe", "FREQ=WEEKLY;BYDAY=SU", "2027-03-07 02:15", {"duration": "1h"}),
    ("Europe/Berlin", "FREQ=WEEKLY;INTERVAL=2;UNTIL=20271231", "2027-01-07 23:00",
     {"duration": "3d"}),
    ("+05:30", "FREQ=MONTHLY;BYDAY=2TU", "2027-03-01 06:00", {"duration": "4h"}),
])
def test_a_series_has_the_same_occurrences_there(pool, zone, rule, start, length):
    pool.ok("reserve", pool="p", project="a", name="s", nodes=4, tz=zone, repeat=rule, start=start,
            **length)
    starts = [occurrence[0] for occurrence in occurrences(pool)]
    assert expanded(pool) == occurrences(pool)
    pool.ok("release", id="a/s", occurrence=starts[1])
    pool.ok("update", id="a/s", occurrence=starts[2], start=seconds(starts[2]) + HOUR)
    pool.ok("update", id="a/s", occurrence=starts[4], nodes=2)
    assert expanded(pool) == occurrences(pool)


def test_the_zone_in_the_file_is_the_real_one(pool):
    pool.ok("reserve", pool="p", project="a", nodes=1, duration="1h", repeat="FREQ=WEEKLY",
            tz="America/Santiago")
    ours, real = tz.tzical(io.StringIO(export(pool).decode())).get(), tz.gettz("America/Santiago")
    for day in range(0, 3650, 3):
        noon = datetime(2027, 3, 1, 12) + timedelta(days=day)
        assert ours.utcoffset(noon) == real.utcoffset(noon)


@pytest.mark.parametrize("rule", [
    "FREQ=YEARLY;BYMONTHDAY=1,-1", "FREQ=YEARLY;INTERVAL=2;BYMONTHDAY=31;COUNT=15",
    "FREQ=YEARLY;BYMONTHDAY=13;BYDAY=FR", "FREQ=DAILY;INTERVAL=3;BYMONTHDAY=-1,-31,2",
    "FREQ=DAILY;BYMONTHDAY=-2;BYDAY=MO,SA;BYMONTH=2,3,7",
    "FREQ=HOURLY;INTERVAL=7;BYMONTHDAY=-1", "FREQ=YEARLY;BYWEEKNO=1,20,53;BYDAY=MO,SU",
    "FREQ=YEARLY;BYWEEKNO=-1,-30;BYDAY=TU,SA;WKST=SU", "FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO;BYMONTH=12",
    "FREQ=YEARLY;INTERVAL=3;BYWEEKNO=2,40;BYDAY=WE;COUNT=5",
    "FREQ=YEARLY;BYWEEKNO=9,10,22;BYDAY=MO,TU,WE;BYMONTHDAY=1,2",
])
def test_a_rule_gives_the_starts_that_it_does_there(pool, rule):
    pool.ok("reserve", pool="p", project="a", name="s", nodes=1, tz="UTC", repeat=rule,
            start=EPOCH + HOUR, duration="1h")
    theirs = rrule.rrulestr(rule, dtstart=moment(EPOCH + HOUR)).between(
        moment(EPOCH), moment(EPOCH + 3600 * DAY))
    assert [start for start, _, _ in occurrences(pool, 3600)] == [
        utc(start.timestamp()) for start in theirs]


def test_a_finished_series_has_what_it_ran(pool):
    pool.ok("reserve", pool="p", project="a", name="s", nodes=1, duration="2h", repeat="FREQ=DAILY")
    pool.ok("release", id="a/s", occurrence="+1d")
    pool.now += 3 * DAY + HOUR
    pool.ok("release", id="a/s")
    assert expanded(pool, "--all") == [
        (utc(EPOCH + day * DAY), utc(EPOCH + day * DAY + hours * HOUR), 1)
        for day, hours in [(0, 2), (2, 2), (3, 1)]]


@pytest.mark.parametrize("released", [False, True])
def test_a_finished_series_keeps_its_changes(pool, released):
    series = {"pool": "p", "project": "a", "name": "s", "start": "+1d", "duration": "2h"}
    pool.ok("reserve", nodes=2, repeat="FREQ=DAILY;COUNT=7", **series)
    pool.ok("update", id="a/s", occurrence="+1d", start=EPOCH + DAY + 3 * HOUR)
    pool.ok("update", id="a/s", occurrence="+2d", nodes=3, duration="1h")
    pool.ok("update", id="a/s", occurrence="+7d", start=EPOCH + 4 * DAY + 9 * HOUR)
    ran = occurrences(pool)[:3]
    pool.now += 3 * DAY + 12 * HOUR
    pool.ok("update", id="a/s", nodes=1)
    ran += occurrences(pool)[:2 if released else None]
    uids = {event["UID"] for event in events(pool)}
    pool.now += DAY if released else 9 * DAY
    if released:
        pool.ok("release", id="a/s")
    assert expanded(pool, "--all") == ran
    assert {event["UID"] for event in events(pool, "--all")} <= uids
    serial = pool.ok("reserve", nodes=5, repeat="FREQ=DAILY;COUNT=2", **series)["serial"]
    assert expanded(pool, "--all") == ran + occurrences(pool)
    assert pool.ask("show", id="a/s", serial=serial)["error"] == "not_found"
    assert pool.ask("show", id="a/s", serial=serial, duration="1d")["error"] == "invalid"


def test_the_sequence_rises_when_an_event_changes(pool):
    pool.ok("reserve", pool="p", project="a", name="r", nodes=1, start="+9d", duration="1h")
    pool.ok("reserve", pool="p", project="a", name="s", nodes=1, start="+9d", duration="1h",
            repeat="FREQ=DAILY;COUNT=3")
    pool.ok("contract", pool="p", project="a", name="c", nodes=10, duration="1h", arrival="+1h",
            deadline="+5h", prefer="early")

    def sequences():
        return {event["SUMMARY"][:3]: event["SEQUENCE"] for event in events(pool, "--all")}

    for changed, op, fields in [
        ("a/r", "update", {"id": "a/r", "duration": "2h"}),
        ("a/s", "release", {"id": "a/s", "occurrence": "+10d"}),
        ("a/c", "lease", {"pool": "p", "project": "b", "nodes": 10, "start": "+1h",
                          "duration": "1h"}),
        ("a/r", "release", {"id": "a/r"}),
    ]:
        before = sequences()
        pool.ok(op, **fields)
        after = sequences()
        assert [name for name in before if after[name] > before[name]] == [changed], op


def test_only_what_is_promised_is_confirmed(site):
    site.ok("pool.add", pool="p", nodes=1, lending=True)
    times = {"pool": "p", "project": "a", "nodes": 1, "duration": "1d"}
    site.ok("reserve", name="firm", start="+1d", **times)
    site.ok("reserve", name="waits", start="+1d", waitlist=True, **times)
    site.ok("lease", name="loan", preemptible=True, **times)
    assert {event["SUMMARY"]: event["STATUS"] for event in events(site)} == {
        "a/firm: 1 node of p": "CONFIRMED", "a/waits: 1 node of p (waiting list)": "TENTATIVE",
        "a/loan: 1 node of p (preemptible)": "TENTATIVE"}
