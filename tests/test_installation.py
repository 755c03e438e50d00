"""What `meson install` installs, and what Debian's packages say of it."""

import re
import subprocess

import pytest

from harness import OPTIMISED, ROOT, Site
from shells import completed

HEADER = (ROOT / "include" / "earmark.h").read_text()
FUNCTIONS = sorted(re.findall(r"EARMARK_API [^;(]*?(earmark_\w+)\(", HEADER))
CONTROL = (ROOT / "debian" / "control").read_text()


def output_of(*command, **options):
    """It must succeed, and warn of nothing."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def destination(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output_of("meson", "install", "-C", "build", "--no-rebuild", "--destdir", folder)
    return folder


@pytest.fixture(scope="module")
def prefix(destination):
    return next(destination.rglob("bin/earmark")).parent.parent


@pytest.fixture(scope="module")
def env(destination, prefix):
    """An environment that finds it."""
    libraries = next(prefix.rglob("libearmark.so")).parent
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(destination),
            "LD_LIBRARY_PATH": str(libraries), "LIBRARY_PATH": str(libraries),
            "CPATH": f"{prefix}/include", "PKG_CONFIG_PATH": f"{libraries}/pkgconfig",
            "PERL5LIB": str(next(prefix.rglob("Earmark.pm")).parent)}


@pytest.fixture(scope="module")
def operations(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("operations"), program=OPTIMISED)
    listed = site.ok("operations")["operations"]
    site.restart()
    return listed


def test_the_program_and_both_examples_work(prefix, env):
    done = subprocess.run([ROOT / "tests" / "installed", prefix], env=env, capture_output=True,
                          encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("library, table", [("libearmark.so", "-D"), ("libearmark.a", "-g")])
def test_only_the_header_is_exported(prefix, library, table):
    exported = output_of("nm", table, "--defined-only", "--format=just-symbols",
                         next(prefix.rglob(library)))
    assert sorted(exported.split()) == FUNCTIONS


def test_no_function_is_lost_from_debians_list():
    symbols = (ROOT / "debian" / "libearmark0.symbols").read_text()
    assert re.findall(r"(\w+)@Base", symbols) == FUNCTIONS


def test_a_static_program_may_use_any_other_name(env, tmp_path):
    (tmp_path / "names.c").write_text("int calendar_create, put;\n")
    flags = output_of("pkg-config", "--static", "--libs", "earmark", env=env)
    output_of("cc", "-o", tmp_path / "embed", "examples/embed.c", tmp_path / "names.c",
              *flags.replace("-learmark", "-l:libearmark.a").split(), env=env)
    assert "libearmark" not in output_of("ldd", tmp_path / "embed", env=env)


def test_the_perl_module_is_where_perl_looks(destination):
    folder = next(destination.rglob("Earmark.pm")).parent.relative_to(destination)
    assert f"/{folder}" in output_of("perl", "-le", "print for @INC").splitlines()


def test_there_is_one_version(env):
    version = output_of("pkg-config", "--modversion", "earmark", env=env).strip()
    assert output_of("earmark", "--version", env=env) == f"earmark {version}\n"
    assert output_of("perl", "-MEarmark", "-e", "print $Earmark::VERSION", env=env) == version
    assert (ROOT / "debian" / "changelog").read_text().startswith(f"earmark ({version}) ")


def test_debian_builds_with_what_the_demo_installs():
    needed = output_of("bash", "-c", '. scripts/packages.sh; install_packages() { echo "$@"; }; '
                       "install_for_build").split()
    declared = re.findall(r"^ ([\w.+-]+)", CONTROL.split("\n\n")[0], re.M)
    assert set(needed) - set(declared) == {"gcc", "libc6-dev", "ninja-build"}  # which are implied


def page_text(prefix, page):
    text = output_of("mandoc", "-T", "ascii", "-O", "width=1000", prefix / "share/man" / page)
    return re.sub(".\b", "", text)


@pytest.mark.parametrize("page", ["man1/earmark.1", "man3/libearmark.3", "man3/Earmark.3pm",
                                  "man5/earmark.conf.5"])
def test_a_man_page_has_no_warnings(prefix, page):
    assert output_of("mandoc", "-T", "lint", "-W", "warning", prefix / "share/man" / page) == ""


def test_the_man_page_has_every_operation_and_field(prefix, operations):
    parts = re.split(r"^   earmark ", page_text(prefix, "man1/earmark.1"), flags=re.M)
    for operation in operations:
        part = next(part for part in parts if f"{operation['summary']}." in part)
        assert part.startswith(operation["op"].replace(".", " "))
        for field in operation["fields"]:
            for described in field, *field.get("fields", []):
                assert described["help"].replace("`", "") in part, operation["op"]


def test_every_function_has_a_man_page_with_its_contract(prefix):
    text = page_text(prefix, "man3/libearmark.3")
    for function in FUNCTIONS:
        assert (prefix / "share/man/man3" / f"{function}.3").resolve().name == "libearmark.3"
        assert f"{function}(" in text
    for comment in re.findall(r"/\* (?!----)(.*?)\*/", HEADER, re.S):
        assert " ".join(re.sub(r"`|\n \*", "", comment).split()) in " ".join(text.split())
    assert re.search(r"may be EARMARK_NEVER \*/\s+int64_t end;", text)


def test_every_setting_has_its_man_page(prefix):
    source = (ROOT / "src" / "client" / "config.c").read_text()
    settings = re.findall(r'\{"(\w+)", "(EARMARK_\w+)"', source)
    assert settings
    for name, variable in settings:
        assert f"{name}, {variable}" in page_text(prefix, "man5/earmark.conf.5")


COMPLETIONS = {
    "earmark rese": "earmark reserve",
    "earmark poo": "earmark pool",
    "earmark pool ad": "earmark pool add",
    "earmark help foll": "earmark help follow",
    "earmark help pool rem": "earmark help pool remove",
    "earmark --vers": "earmark --version",
    "earmark --db fit --json pool li": "earmark --db fit --json pool list",
    "earmark pool add d710 --headr": "earmark pool add d710 --headroom",
    "earmark reserve d710 --nodes 3 --weekd": "earmark reserve d710 --nodes 3 --weekdays",
    "earmark reserve d710 --dry": "earmark reserve d710 --dry-run",
    "earmark list --headr": "earmark list --headr",
    "earmark lease d710 --name boo": "earmark lease d710 --name boo",
    "earmark usage ad": "earmark usage add",
    "earmark usage --proj": "earmark usage --project",
    "earmark usage d710 --proj": "earmark usage d710 --project",
    "earmark follow slurm --on-end le": "earmark follow slurm --on-end leave",
    "earmark follow slurm --on-end=mo": "earmark follow slurm --on-end=move",
    "earmark import slurm-c": "earmark import slurm-conf",
    "earmark import csv boo": "earmark import csv bookings.csv",
    "earmark import --now 09:00 csv boo": "earmark import --now 09:00 csv bookings.csv",
    "earmark list --db boo": "earmark list --db bookings.csv",
}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_tab_completes(shell, prefix, operations, tmp_path):
    (tmp_path / "bookings.csv").touch()
    every = [f"earmark {operation['op'].replace('.', ' ')}" for operation in operations]
    expected = {**COMPLETIONS, **{f"{line} --hel": f"{line} --help" for line in every}}
    assert dict(zip(expected, completed(shell, prefix, tmp_path, expected))) == expected


@pytest.fixture(params=["earmark", "earmark-follow", "earmark-follow-kubernetes"])
def unit(request, destination, prefix, tmp_path):
    """A copy that names the program where it is now."""
    name = f"{request.param}.service"
    text = next(destination.rglob(name)).read_text()
    (tmp_path / name).write_text(text.replace("ExecStart=", f"ExecStart={destination}"))
    return tmp_path / name


def test_a_unit_is_sound(unit):
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit],
                          capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr


def test_a_unit_is_confined(unit):
    report = subprocess.check_output(["systemd-analyze", "security", "--offline=yes", unit])
    assert float(re.search(rb"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 1.6
