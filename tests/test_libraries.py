"""The C unit tests, and libearmark as C and Perl programs use it."""

import subprocess

import pytest

from harness import BUILD, PLAIN_BUILD, ROOT, environment

SHARED = PLAIN_BUILD / "libearmark.so"  # not sanitized, so that perl can load it


def output_of(*command, env=None):
    done = subprocess.run(command, env=env or environment(), cwd=ROOT, capture_output=True,
                          encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/*_test.c")))
def test_unit(name):
    assert "[       OK ]" in output_of(BUILD / "tests" / "unit" / name)


def test_c_example_on_the_shared_library(pool):
    calendar, reply = output_of(BUILD / "examples" / "embed", env=pool.env).splitlines()
    assert calendar == "20 nodes short at 1000; it could start at 2000"
    assert reply.startswith('{"ok":true,"pools":[{"pool":"p"')


def test_perl():
    assert "Result: PASS" in output_of("prove", "-I", "bindings/perl/lib", "bindings/perl/t",
                                       env=environment(EARMARK_LIBRARY=str(SHARED)))
