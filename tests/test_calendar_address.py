"""The calendar that a user subscribes to."""

from datetime import timedelta

import icalendar

from harness import DAY, EPOCH, HOUR


def fetch(server, path):
    return server.request("GET", path, token=None)


def test_it_has_the_users_bookings_with_alarms_and_no_one_elses(server):
    server.ok("pool.set", pool="p", notice="30m")
    server.ok("project.set", project="lab", members=["ann", "bo"])
    times = {"pool": "p", "nodes": 1, "start": EPOCH + DAY, "duration": HOUR}
    note = "a; b,\nEND:VEVENT"
    server.ok("lease", **times, project="lab", name="mine", note=note, **{"as": "ann"})
    server.ok("lease", **times, project="lab", name="his", **{"as": "bo"})
    server.ok("reserve", **times, project="lab", name="ours", repeat="FREQ=DAILY;COUNT=2")
    server.ok("reserve", **times, project="other", name="theirs")
    server.ok("outage", **times, name="psu")
    answer = fetch(server, server.ok("calendar.address", server.token("ann"))["path"])
    assert answer.headers["Content-Type"].startswith("text/calendar")
    events = icalendar.Calendar.from_ical(answer.body).walk("VEVENT")
    assert [(event["SUMMARY"].split(":")[0], event.decoded("DTSTART").timestamp() - EPOCH,
             len(event.walk("VALARM"))) for event in events] == [
        ("lab/mine", DAY, 2), ("lab/ours", DAY, 2), ("lab/ours", 2 * DAY, 2), ("site/psu", DAY, 0)]
    assert len({event["UID"] for event in events}) == 4 and events[0]["DESCRIPTION"] == note
    assert events[0].walk("VALARM")[0].decoded("TRIGGER") == -timedelta(minutes=30)


def test_its_secret_reads_nothing_else_and_can_be_revoked(server):
    ann = server.token("ann")
    first = server.ok("calendar.address", ann)["path"]
    secret = first.split("=")[1]
    assert fetch(server, first).status == 200
    for token in secret, f"calendar:{secret}":
        assert server.post("whoami", token).status == 401
    for wrong in ann, "", "%ff":
        assert fetch(server, f"/calendar.ics?secret={wrong}").status == 404
    assert server.post("calendar.address", ann, user="bo").status == 403

    for revoke in (lambda: server.ok("calendar.address", ann),
                   lambda: server.ok("calendar.address", ann, revoke=True),
                   lambda: server.ok("token.revoke", user="ann")):
        path = server.ok("calendar.address", ann)["path"]
        assert fetch(server, path).status == 200
        revoke()
        assert fetch(server, path).status == 404
    server.stop()
    assert "/calendar.ics" in server.log() and secret not in server.log()


def test_a_key_does_not_keep_its_secret(server):
    ann = server.token("ann")
    path = server.ok("calendar.address", ann, key="k")["path"]
    assert server.ok("calendar.address", ann, key="k")["path"] is None
    assert fetch(server, path).status == 200


def test_it_has_what_the_user_borrows(server):
    server.ok("pool.set", pool="p", lending=True)
    server.ok("project.set", project="lab", members=["ann"])
    ann = server.token("ann")
    server.ok("lease", ann, pool="p", project="lab", name="x", nodes=1, duration=HOUR,
              preemptible=True)
    answer = fetch(server, server.ok("calendar.address", ann)["path"])
    event, = icalendar.Calendar.from_ical(answer.body).walk("VEVENT")
    assert event["SUMMARY"].startswith("lab/x:")
