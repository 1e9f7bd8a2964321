// libFuzzer's entry points. One program holds every target: onnxscope_fuzz --target=NAME [libFuzzer's arguments]

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "model_mutator.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/usage.h"
#include "onnxscope/format/wire_writer.h"
#include "targets.h"

using namespace onnxscope;

namespace {

// A Loop may honestly run for ever, so the fuzzer presses Ctrl-C. Only work that ignores that is a finding.
constexpr int64_t kPatienceNs = 300'000'000;

const fuzz::Target* chosen = nullptr;
int64_t deadline_ns = 0;

Bytes bytes_of(const uint8_t* data, size_t size) { return Bytes::copy_of(std::as_bytes(std::span(data, size))); }

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// A Buffer that is refused its memory throws an Error, as it would on a small machine.
__attribute__((visibility("default"))) const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=256:quarantine_size_mb=32:malloc_context_size=2";
}

__attribute__((visibility("default"))) int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const fuzz::Target& target : fuzz::all_targets()) {
    if (*count > 1 && (*arguments)[1] == fmt::format("--target={}", target.name)) chosen = &target;
  }
  if (chosen == nullptr) {
    std::fputs("The first argument must be one of:\n", stderr);
    for (const fuzz::Target& target : fuzz::all_targets()) fmt::print(stderr, "  --target={}\n", target.name);
    std::exit(2);
  }
  set_interrupt_poll([] { return now_ns() > deadline_ns; });
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  deadline_ns = now_ns() + kPatienceNs;
  try {
    chosen->run(bytes_of(data, size));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

__attribute__((visibility("default"))) size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                                                      unsigned seed) {
  if (!chosen->takes_models || seed % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  deadline_ns = INT64_MAX;
  try {
    const std::shared_ptr<ModelProto> model = fuzz::read_either_form(bytes_of(data, size));
    fuzz::mutate_model(*model, seed);
    const Bytes mutated = serialize(*model);
    if (mutated.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
    std::memcpy(data, mutated.data(), mutated.size());
    return mutated.size();
  } catch (const Error&) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
}
}
