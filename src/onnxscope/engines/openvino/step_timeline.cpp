#include "onnxscope/engines/openvino/step_timeline.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "onnxscope/trace/timeline_builder.h"

namespace onnxscope {
namespace {

// OpenVINO rounds each time down to a microsecond, and then their mean again.
constexpr Nanoseconds kShortestReliable = 10'000;

Timeline::Kernel kernel_of(const CompiledModel& model, const MatchedKernel& matched) {
  const CompiledModel::Step& first = model.steps[matched.steps[0]];
  Timeline::Kernel kernel{.name = first.name,
                          .op_type = first.type,
                          .index = matched.steps[0],
                          .conversion = first.conversion,
                          .implementation = first.implementation};
  if (first.precision != DataType::kUndefined) kernel.dtype = name_of(first.precision);
  for (const int step : std::span(matched.steps).subspan(1)) kernel.name += " + " + model.steps[step].name;
  return kernel;
}

// Nothing where a shape is unknown, as after a step whose output's size depends on the data.
std::optional<Timeline::Signature> operands_of(const CompiledModel& model, const MatchedKernel& matched) {
  Timeline::Signature signature;
  bool is_known = true;
  const auto add = [&](std::vector<Timeline::Operand>& side, const CompiledModel::Output& operand) {
    is_known &= operand.shape.has_value();
    if (operand.shape) side.push_back({std::string(name_of(operand.type)), *operand.shape});
  };
  for (const int step : matched.steps) {
    for (const CompiledModel::Port input : model.steps[step].inputs) add(signature.inputs, model.output_at(input));
    for (const CompiledModel::Output& output : model.steps[step].outputs) add(signature.outputs, output);
  }
  return is_known ? std::optional(std::move(signature)) : std::nullopt;
}

}  // namespace

Timeline timeline_of(const CompiledModel& model, std::span<const MatchedKernel> kernels,
                     std::span<const double> runs_us, std::string_view provider, DeviceKind device) {
  TimelineBuilder builder(1);
  for (const MatchedKernel& matched : kernels) {
    Timeline::Kernel kernel = kernel_of(model, matched);
    kernel.provider = provider;
    kernel.device = device;
    const Timeline::Id id = builder.add_kernel(std::move(kernel));
    if (auto signature = operands_of(model, matched)) builder.set_signature(id, std::move(*signature));
  }
  Nanoseconds now = 0;
  for (size_t run = 0; run < runs_us.size(); ++run) {
    const Nanoseconds end = now + std::llround(runs_us[run] * 1000);
    builder.begin_run(now);
    for (Timeline::Id id = 0; const MatchedKernel& kernel : kernels) {
      builder.begin_kernel(id++, now);
      for (const int step : kernel.steps) now += model.steps[step].times[run];
      builder.end_kernel(now);
    }
    builder.end_run(end);
    now = std::max(now, end);
  }
  Timeline timeline = std::move(builder).finish();
  timeline.pool_threads.reset();  // it does not tell which kernels used the pool
  timeline.shortest_reliable = kShortestReliable;
  timeline.lists_all_operands = true;
  timeline.warnings.push_back({"mean-times",
                               "OpenVINO tells only each kernel's running mean, in whole microseconds: short kernels "
                               "vary more than their spread shows, and the timeline lays kernels end to end"});
  return timeline;
}

}  // namespace onnxscope
