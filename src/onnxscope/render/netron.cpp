#include "onnxscope/render/netron.h"

#include <fmt/format.h>

#include <string_view>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/json_writer.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

// Netron finds a node by the first line of its name. The figures of one without a name go to its first output.
void write_netron_metrics(JsonWriter& json, const Report::Node& node, const Report::Kernel* kernel) {
  const bool named = !node.name.empty() || node.outputs.empty();
  const std::string_view target = named ? node.name : node.outputs[0].name;
  const auto add = [&]<class T>(std::string_view name, const T& value) {
    json.object([&] {
      json.member("kind", named ? "node" : "value");
      json.member("target", target.substr(0, target.find('\n')));
      json.member("name", name);
      json.member("value", value);
      if (!std::is_integral_v<T>) json.member("type", "string");
    });
  };
  const auto add_count = [&](std::string_view name, Report::Count count) {
    if (count > 0) add(name, *count);
  };
  add_count("macs", node.macs);
  add_count("flops", node.flops);
  add_count("params", node.params);
  add_count("bytes", node.bytes);
  if (kernel == nullptr) return;
  add("kernel", fmt::format("{} ({})", kernel->op_type, counted(std::ssize(kernel->nodes), "node")));
  add("kernel time", time_text(kernel->median_us));
  add("kernel share", percent_text(kernel->share));
  if (kernel->roof_fraction) add("roof fraction", percent_text(*kernel->roof_fraction));
  if (!kernel->bound.empty()) add("bound", kernel->bound);
}

}  // namespace

std::string render_netron(const Report& report) {
  require(!report.nodes.empty(),
          "there are no nodes to show in Netron: that needs the costs or the profile of a model");
  std::vector<const Report::Kernel*> kernel_of(report.nodes.size());
  for (const Report::Kernel& kernel : report.kernels) {
    for (const int64_t node : kernel.nodes) kernel_of[node] = &kernel;
  }
  JsonWriter json;
  json.member("signature", "netron:attachment");
  json.key("metrics").list([&] {
    for (const Report::Node& node : report.nodes) write_netron_metrics(json, node, kernel_of[node.id]);
  });
  return std::move(json).finish();
}

}  // namespace onnxscope
