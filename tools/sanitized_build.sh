#!/usr/bin/env bash
# Builds targets with Clang's sanitizers, in build/ under the first one's name: sanitized_build.sh SANITIZERS TARGET...
set -euo pipefail

sanitizers=$1
shift
folder=build/${sanitizers%%,*}
fuzz=$([ "$sanitizers" = thread ] && echo OFF || echo ON)
cmake -S . -B "$folder" -G Ninja --log-level=WARNING \
  -DONNXSCOPE_TESTS=ON -DONNXSCOPE_SANITIZE="$sanitizers" -DONNXSCOPE_FUZZ="$fuzz"
cmake --build "$folder" --target "$@"
