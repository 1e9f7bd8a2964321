#include "onnxscope/render/netron.h"

#include <fmt/format.h>

#include <string_view>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/unicode.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

// Netron finds a node by the first line of its name. The figures of one without a name go to its first output.
std::string netron_target(const Report::Node& node) {
  const bool named = !node.name.empty() || node.outputs.empty();
  const std::string_view name = named ? node.name : node.outputs[0].name;
  std::string fields = fmt::format(R"("kind": "{}", "target": )", named ? "node" : "value");
  append_json_string(fields, name.substr(0, name.find('\n')));
  return fields;
}

void append_netron_metrics(std::string& out, const Report::Node& node, const Report::Kernel* kernel) {
  const std::string target = netron_target(node);
  const auto start = [&](std::string_view name) {
    out += fmt::format(R"({}  {{{}, "name": "{}", "value": )", out.empty() ? "" : ",\n", target, name);
  };
  const auto add_count = [&](std::string_view name, Report::Count count) {
    if (count <= 0) return;
    start(name);
    out += fmt::format("{}}}", *count);
  };
  const auto add_text = [&](std::string_view name, std::string_view text) {
    start(name);
    append_json_string(out, text);
    out += R"(, "type": "string"})";
  };
  add_count("macs", node.macs);
  add_count("flops", node.flops);
  add_count("params", node.params);
  add_count("bytes", node.bytes);
  if (kernel == nullptr) return;
  add_text("kernel", fmt::format("{} ({})", kernel->op_type, counted(std::ssize(kernel->nodes), "node")));
  add_text("kernel time", time_text(kernel->median_us));
  add_text("kernel share", percent_text(kernel->share));
  if (kernel->roof_fraction) add_text("roof fraction", percent_text(*kernel->roof_fraction));
  if (!kernel->bound.empty()) add_text("bound", kernel->bound);
}

}  // namespace

std::string render_netron(const Report& report) {
  require(!report.nodes.empty(),
          "there are no nodes to show in Netron: that needs the costs or the profile of a model");
  std::vector<const Report::Kernel*> kernel_of(report.nodes.size());
  for (const Report::Kernel& kernel : report.kernels) {
    for (const int64_t node : kernel.nodes) kernel_of[node] = &kernel;
  }
  std::string metrics;
  for (const Report::Node& node : report.nodes) append_netron_metrics(metrics, node, kernel_of[node.id]);
  return fmt::format("{{\"signature\": \"netron:attachment\", \"metrics\": [\n{}\n]}}\n", metrics);
}

}  // namespace onnxscope
