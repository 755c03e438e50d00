# shellcheck shell=bash
# The Debian packages that the scripts need. Sourced, not run.

install_packages() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so these must be installed by hand: $*" >&2
        return
    fi
    for package in "$@"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing${as_root[*]:+, through sudo}: ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_for_build() {
    install_packages gcc libc6-dev meson ninja-build pkg-config tzdata libglib2.0-dev \
        libjansson-dev libsqlite3-dev libsmartcols-dev libcsv-dev libical-dev zlib1g-dev \
        libmicrohttpd-dev libgnutls28-dev libcurl4-gnutls-dev libpq-dev libmunge-dev libyaml-dev \
        libjemalloc-dev node-d3 "$@"
}

install_for_tests() {
    install_for_build libcmocka-dev perl libffi-platypus-perl python3-pytest python3-pytest-xdist \
        ccache clang libclang-rt-14-dev \
        clang-format clang-tidy shellcheck flake8 mypy libperl-critic-perl python3-icalendar \
        python3-recurring-ical-events postgresql munge curl openssl python3-prometheus-client \
        python3-aiosmtpd python3-jsonschema openapi-specification \
        slurmctld slurmd slurmdbd slurm-client mariadb-server iproute2 procps lua-check \
        bash-completion zsh mandoc systemd
}

# Newer Slurms, from later Debian releases. They are unpacked into a folder, and not installed. The
# tests say "skipped" for any that can't be had.
fetch_slurms() {
    local suite folder
    ((EUID == 0)) || return 0
    for suite in "$@"; do
        folder=/var/cache/earmark-tests/slurm-$suite
        [[ ! -d $folder/bin ]] || continue
        rm -rf "$folder"
        [[ $(apt-get indextargets) ]] || apt-get update -qq >&2 || true
        scripts/slurm-from fetch "$folder" "$suite" >/dev/null || rm -rf "$folder"
    done
}

install_for_packaging() {
    install_for_build git xz-utils build-essential debhelper lintian
}

# The portal's linters and browser tests. Building needs none of this.
install_for_portal_tests() {
    command -v npm >/dev/null || install_packages nodejs npm
    install_packages chromium-headless-shell firefox-esr nginx fonts-dejavu-core
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund >&2
}
