#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing: system_packages.sh build|test|llvm-version
set -euo pipefail

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

# The oldest that reads this code, so that formatting is the same wherever it can be had.
llvm_version() {
  for version in 16 17 18 19 20 21 22; do
    if command -v "clang-tidy-$version" >/dev/null || apt-cache show "clang-tidy-$version" >/dev/null 2>&1; then
      echo "$version"
      return
    fi
  done
  echo 16
}

install_missing() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. You need the equivalents of: $*" >&2
    return
  fi
  local missing=()
  for package in "$@"; do installed "$package" || missing+=("$package"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing with apt: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

case "$1" in
  build)
    install_missing g++ ninja-build ccache python3-dev python3-venv libfmt-dev libcli11-dev libsimdjson-dev libhwy-dev \
      zlib1g-dev libminizip-dev libutf8proc-dev libfast-float-dev
    ;;
  test)
    install_missing libgtest-dev libgmock-dev locales-all time git strace
    version=$(llvm_version)
    install_missing "clang-format-$version" "clang-tidy-$version" "clang-$version" "libclang-rt-$version-dev" \
      "llvm-$version"
    command -v chromium chromium-browser >/dev/null || install_missing chromium
    ;;
  llvm-version) llvm_version ;;
esac
