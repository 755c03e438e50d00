"""`checkin`: nothing is taken back unless its reports have said all along that it is idle."""

LONGEST_SILENCE = 15 * 60


class Reports:
    def __init__(self):
        self.runs = {}  # by serial: the first and last of its unbroken run of idle reports

    def released_by(self, reply, before):
        """The releases that would do what this report did."""
        releases = []
        for row in reply["promises"]:
            key, now = (row["pool"], row["id"]), before.now
            promise = before.promises[key].row if key in before.promises else before.loans[key]
            first, last = self.runs.pop(promise["serial"], (now, now))
            first = first if now - last <= LONGEST_SILENCE else now
            if not row["busy"]:
                self.runs[promise["serial"]] = first, now
            if row["reclaimed"]:
                idle_after = before.pools[row["pool"]].row["idle_after"]
                assert not row["busy"] and now - first >= idle_after, f"{key} is taken too soon"
                assert "exempt" not in promise, f"{key} is exempt"
                releases.append({"op": "release", "pool": row["pool"], "id": row["id"]})
        return releases
