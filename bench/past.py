"""Make a long history quickly: book one period through earmark, and copy its rows with SQL.

`earmark verify` accepts the result. It serves for plain promises in a pool `p` given by count.
"""

import json
import sqlite3
import subprocess
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

Request = dict[str, object]

# Each table that a finished promise has rows in, and which of its rows are promises'.
TABLES = {"promise": "true", "log": "serial > 0", "meter": "true", "notice": "true",
          "began": "true"}


def book(program: str, database: Path, requests: Iterable[Request]) -> None:
    """All of them must be granted."""
    lines = database.with_suffix(".jsonl")
    lines.write_text("".join(json.dumps(request) + "\n" for request in requests))
    subprocess.run([program, "--db", str(database), "batch", str(lines)], check=True,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def in_copy(column: str) -> str:
    """A time or an entry of 0 stands for none."""
    if column == "at" or column.endswith("_at"):
        return f"{column} + :later * ({column} > 0)"
    if column.endswith("seq"):
        return f"{column} + :entries * ({column} > 0)"
    return {"serial": "serial + :serials", "name": ":prefix || name"}.get(column, column)


class Period:
    """A site's first promises, which are all over by `end`."""

    def __init__(self, program: str, database: Path, requests: Iterable[Request], end: int) -> None:
        self.database, self.end, self.copies = database, end, 0
        store_expiries: Request = {"op": "pool.set", "pool": "p", "headroom": 0, "now": end}
        book(program, database, [*requests, store_expiries])
        self.rows = str(database.with_suffix(".period"))
        with closing(sqlite3.connect(database, isolation_level=None)) as site:
            self.promises, self.first_entry, self.entries = site.execute(
                "SELECT max(serial), min(seq), count(*) FROM log WHERE serial > 0").fetchone()
            site.execute("ATTACH ? AS period", (self.rows,))
            self.statements = []
            for table, own in TABLES.items():
                site.execute(f"CREATE TABLE period.{table} AS SELECT * FROM {table} WHERE {own}")
                columns = [in_copy(row[1]) for row in site.execute(f"PRAGMA table_info({table})")]
                self.statements.append(
                    f"INSERT INTO main.{table} SELECT {', '.join(columns)} FROM period.{table}")

    def repeat(self, delays: range) -> int:
        """Adds a copy that is later by each delay, and returns when the last is over."""
        end = self.end + delays[-1]
        with closing(sqlite3.connect(self.database, isolation_level=None)) as site:
            mode, = site.execute("PRAGMA journal_mode").fetchone()
            site.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                               "PRAGMA cache_size = -100000")
            site.execute("ATTACH ? AS period", (self.rows,))
            site.execute("BEGIN")
            serial, entry = site.execute("SELECT last_serial, last_seq FROM site").fetchone()
            for later in delays:
                self.copies += 1
                for statement in self.statements:
                    site.execute(statement, {
                        "later": later, "prefix": f"{self.copies:04}-", "serials": serial,
                        "entries": entry + 1 - self.first_entry})
                serial, entry = serial + self.promises, entry + self.entries
            site.execute("UPDATE site SET last_serial = ?, last_seq = ?, clock = ?",
                         (serial, entry, end))
            site.execute("UPDATE told SET until_at = ?", (end,))
            site.execute("COMMIT")
            site.execute(f"PRAGMA main.journal_mode = {mode}")
        return end
