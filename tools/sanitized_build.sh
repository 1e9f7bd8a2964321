#!/usr/bin/env bash
# Builds targets with Clang's sanitizers, in build/KIND: sanitized_build.sh address|thread|fuzzer TARGET...
set -euo pipefail

kind=$1
shift
case $kind in
  address) options=(-DONNXSCOPE_SANITIZE=address,undefined) ;;
  thread) options=(-DONNXSCOPE_SANITIZE=thread) ;;
  fuzzer) options=(-DONNXSCOPE_SANITIZE=address,undefined -DONNXSCOPE_FUZZ=ON) ;;
esac
cmake -S . -B "build/$kind" -G Ninja --log-level=WARNING -DONNXSCOPE_TESTS=ON "${options[@]}"
cmake --build "build/$kind" --target "$@"
