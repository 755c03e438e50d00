"""Failing writes, a jumping clock and a request that stands still, for a site's processes.
mishaps.c is the other end."""

import ctypes
import mmap

from harness import BUILD


class Mishaps(ctypes.Structure):
    """Set `clock` to stop the clock at that time. Set `held` to a number, from 1, and that
    lookup of the Unix group `gate` waits until you change it; `lookups` counts them."""

    _fields_ = [(name, ctypes.c_int64)
                for name in ("calls", "first", "last", "error", "clock", "lookups", "held")]

    @classmethod
    def upon(cls, site):
        """They befall the processes that the site starts from now on."""
        path = site.folder / "mishaps"
        path.write_bytes(bytes(ctypes.sizeof(cls)))
        site.env |= {"MISHAPS": str(path), "LD_PRELOAD": str(BUILD / "tests" / "libmishaps.so")}
        site.env["ASAN_OPTIONS"] = site.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        with open(path, "r+b") as file:
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))

    def fail(self, number, error, lasting):
        """Fails the write or sync of this number, from 1, and if `lasting` all after it."""
        self.calls, self.first, self.error = 0, number, error
        self.last = 2**62 if lasting else number

    def interrupt(self, number, signal):
        """Sends the signal just before the write or sync of this number."""
        self.fail(number, -signal, False)

    def mend(self):
        """Returns whether anything failed."""
        self.last = 0
        return self.calls >= self.first
