# shellcheck shell=sh
# What the test scripts share: finding programs, and installing those that are missing.

# shellcheck disable=SC2034 # for the scripts that read this one
target=$(mkdir -p "${CARGO_TARGET_DIR:-target}" && cd "${CARGO_TARGET_DIR:-target}" && pwd)
PATH=$PATH:/usr/sbin
debian_packages=
brew_packages=

has() {
    for program in "$@"; do
        command -v "$program" >/dev/null || return 1
    done
}

# want DEBIAN_PACKAGE HOMEBREW_PACKAGE
want() {
    debian_packages="$debian_packages $1"
    brew_packages="$brew_packages $2"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then env "$@"; else sudo env "$@"; fi
}

# Debian starts a server as it installs it, unless this policy forbids, and again at every boot.
apt_install() (
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy' EXIT
        as_root sh -c "printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy"
    fi
    as_root apt-get update -qq
    as_root DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
    for package in "$@"; do
        case $package in
            redis-server | postgresql) service=$package ;;
            mariadb-server) service=mariadb ;;
            *) continue ;;
        esac
        if has systemctl; then as_root systemctl disable --quiet "$service" || true; fi
    done
)

# shellcheck disable=SC2086 # lists of words
install_wanted() {
    if [ -z "$debian_packages" ]; then
        return
    elif has apt-get; then
        echo "test: installing with apt-get:$debian_packages"
        apt_install $debian_packages
    elif has brew; then
        echo "test: installing with Homebrew:$brew_packages"
        brew install $brew_packages
    else
        echo "test: please install these, as Debian names them:$debian_packages" >&2
        exit 1
    fi
}
