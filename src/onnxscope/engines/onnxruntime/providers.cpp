#include "onnxscope/engines/onnxruntime/providers.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

constexpr std::string_view kCpuProvider = "CPUExecutionProvider";

bool only_launches(std::string_view provider) {
  constexpr std::array<std::string_view, 8> kQueueing = {"CUDA", "ROCM",     "Tensorrt", "NvTensorRT",
                                                         "Dml",  "MIGraphX", "WebGpu",   "JsExecution"};
  return std::ranges::any_of(kQueueing, [&](std::string_view prefix) { return provider.starts_with(prefix); });
}

Conversion conversion_by(const Timeline::Kernel& kernel) {
  const std::string& op_type = kernel.op_type;
  if (op_type == "ReorderInput" || op_type == "ReorderOutput") return Conversion::kReorder;
  if (op_type == "MemcpyFromHost" || op_type == "MemcpyToHost") return Conversion::kTransfer;
  return op_type == "Cast" && kernel.name.starts_with(kPrecisionCastPrefix) ? Conversion::kPrecision
                                                                            : Conversion::kNone;
}

}  // namespace

DeviceKind device_of_provider(std::string_view provider) {
  const bool on_processor =
      provider.empty() || contains_any(lowercase(provider), {"cpu", "xnnpack", "dnnl", "aclexecution"});
  return on_processor ? DeviceKind::kCpu : DeviceKind::kGpu;
}

void classify(Timeline::Kernel& kernel) {
  kernel.device = device_of_provider(kernel.provider);
  kernel.only_launches = only_launches(kernel.provider);
  kernel.conversion = conversion_by(kernel);
  if (kernel.op_type == "DynamicQuantizeMatMul" || kernel.op_type == "DynamicQuantizeLSTM") kernel.dtype = "uint8";
}

// A provider's kernels need not bear its whole name, so the others' are looked for.
void require_use_of_first(std::span<const std::string> providers, const Timeline& timeline) {
  const auto fell_back = [&](const Timeline::Kernel& kernel) {
    return kernel.provider != providers[0] &&
           (kernel.provider == kCpuProvider || std::ranges::count(providers, kernel.provider) > 0);
  };
  if (timeline.kernels.empty() || !std::ranges::all_of(timeline.kernels, fell_back)) return;
  unsupported(
      "{} takes none of the model's nodes, so {} would be measured in its place. It may lack these operators, their "
      "types or their opset",
      providers[0], engine_of_trace(timeline).provider);
}

Report::Engine engine_of_trace(const Timeline& timeline) {
  std::vector<std::string> providers;
  for (const Timeline::Kernel& kernel : timeline.kernels) {
    if (!kernel.provider.empty() && std::ranges::count(providers, kernel.provider) == 0)
      providers.push_back(kernel.provider);
    if (providers.size() == 8) break;
  }
  // onnxruntime lists the CPU last, as the one to fall back on.
  std::ranges::stable_partition(providers, [](const std::string& name) { return name != kCpuProvider; });
  return {.name = "onnxruntime",
          .provider = list_of(providers),
          .threads = timeline.pool_threads,
          .device = device_of_provider(providers.empty() ? "" : providers.front())};
}

}  // namespace onnxscope
