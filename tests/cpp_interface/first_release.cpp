// Uses every name that docs/cpp.md promised in the first release, as a program of that time would. It is built against
// the installed tree, and must never change: later names get a program of their own. Usage: first_release TRACE

#include <onnxscope/format/load.h>
#include <onnxscope/onnxscope.h>
#include <onnxscope/profile/cost_report.h>
#include <onnxscope/profile/diff.h>
#include <onnxscope/profile/inspection.h>
#include <onnxscope/profile/machine.h>
#include <onnxscope/profile/profile.h>
#include <onnxscope/profile/trace_report.h>
#include <onnxscope/report/arrow.h>
#include <onnxscope/report/json.h>
#include <onnxscope/report/render.h>
#include <onnxscope/runtime/session.h>
#include <onnxscope/trace/reader.h>

#include <cstring>
#include <iostream>
#include <map>
#include <source_location>
#include <sstream>

using namespace onnxscope;

namespace {

constexpr std::string_view kModel = R"(
  <ir_version: 10, opset_import: ["" : 21, "example" : 1]>
  layer (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] w = {1, 0, 0, 3}> {
    [product] p = MatMul(x, w)
    [scale] y = example.Scale <by = 2.0> (p)
  })";

int failures = 0;

void expect(bool holds, std::source_location place = std::source_location::current()) {
  if (!holds) std::cerr << "line " << place.line() << " does not hold\n";
  failures += holds ? 0 : 1;
}

std::shared_ptr<ModelProto> use_files() {
  auto model = std::make_shared<ModelProto>();
  parse_text(kModel, *model);
  const GraphProto& graph = *model->graph;
  const NodeProto& node = graph.node[1];
  const AttributeProto& attribute = node.attribute[0];
  const TensorProto& weight = graph.initializer[0];
  const ValueInfoProto& input = graph.input[0];
  const OperatorSetIdProto& opset = model->opset_import[0];
  expect(attribute.f == 2 && weight.name == "w" && input.name == "x" && opset.version == 21);

  const Bytes bytes = serialize(*model);
  expect(to_text(*parse_model(bytes)) == to_text(*model));
  save_model(*model, "custom.onnx", SaveOptions{.external_data = true, .size_threshold = 0});
  expect(load_model("custom.onnx", LoadOptions{.no_copy = true})->graph->node.size() == 2);
  expect(map_model("custom.onnx")->graph->name == "layer");

  ModelProto plain = *model;
  plain.graph.edit().node[1].domain = "";
  plain.graph.edit().node[1].op_type = "Relu";
  plain.graph.edit().node[1].attribute.clear();
  save_model(plain, "plain.onnx");
  return model;
}

void scale_shape(OpContext& context) {
  const Node& node = context.node();
  const Fact& x = context.input(0);
  const Attributes& attributes = context.attributes();
  expect(node.op_type == "Scale" && x.type == DataType::kFloat32 && attributes.real("by") == 2);
  const Dims& shape = context.shape(0, 2);
  expect(normalize_axis(-1, 2) == 1 && normalize_axes({-2}, 2)[0] == 0 && fixed(agree(shape[1], 2, "x"), "x") == 2);
  require_broadcastable(shape, broadcast(shape, shape));
  same_shape(context);
}

Cost scale_cost(const OpContext& context) {
  const Dim bytes = input_bytes(context, 0) + output_bytes(context);
  expect(costs_nothing(context).bytes == Dim(0) && moves_data(context).macs == 0 && moves_selection(context).macs == 0);
  expect(flops_per_input(1)(context).other_flops == flops_per_output(1)(context).other_flops);
  return {.macs = context.output_elements(0), .bytes = bytes};
}

Kernel make_scale(KernelSetup& setup) {
  setup.require_type(0, {DataType::kFloat32});
  return [by = setup.attributes().real("by")](KernelCall& call) {
    for (int64_t i = 0; i < call.input(0).size(); ++i)
      call.output(0).mutable_data<float>()[i] = by * call.input(0).data<float>()[i];
  };
}

void use_operators(const std::shared_ptr<const Graph>& graph) {
  OperatorTable operators = OperatorTable::standard();
  operators.add(Operator{"example", "Scale", 1, 1, 1, scale_shape, scale_cost});
  expect(cost_report(analyze(graph, InputOptions{.dims = {{"batch", 8}}}, operators), {}).totals->macs == 48);

  KernelTable kernels = KernelTable::standard();
  kernels.add(KernelRow{"example", "Scale", make_scale});
  const auto collector = std::make_shared<ParallelRegionCollector>(100);
  const RuntimeSession session(graph, RuntimeSessionOptions{.parameters = {.threads = 1},
                                                            .parallel_region_collector = collector,
                                                            .operators = &operators,
                                                            .kernels = &kernels});
  const std::vector<Datum> outputs = session.run({{"x", Tensor::from_doubles(std::vector{1.0, 1.0}, {1, 2})}});
  expect(outputs[0].tensor.to_doubles() == std::vector{2.0, 6.0});
  expect(collector->report().dropped_events == 0);
}

// Roles, bounds and verdicts were strings.
void use_words(Report report, const Report& change) {
  Report::Kernel& kernel = report.kernels.at(0);
  const std::string& role = kernel.role;
  std::map<std::string, double> time_by_bound;
  time_by_bound[kernel.bound] += kernel.median_us;
  std::ostringstream text;
  text << kernel.basis << ' ' + kernel.time_source;
  expect(role == "compute" && "compute" == kernel.role && std::strcmp(kernel.role.c_str(), "compute") == 0);
  expect(text.str() == "engine host" && fmt::format("{:>8}", kernel.role) == " compute");
  kernel.role = "layout";
  kernel.bound = std::string("memory");
  expect(kernel.role != role.substr(1) && kernel.bound.starts_with("mem") && !kernel.bound.empty());
  const Report::Change own{.name = "mine", .verdict = "same"};
  expect(change.diff->totals.back().verdict == own.verdict);
}

void use_reports(const Report& report) {
  save_report(report, "report.json");
  expect(render_json(load_report("report.json")) == render_json(report));
  for (const std::string& text : {render_terminal(report, {.top = 1}, {.width = 80}), render_csv(report),
                                  render_markdown(report), render_html(report)}) {
    expect(text.find("median") != std::string::npos);
  }
  ArrowArrayStream stream{};
  export_table(report, "kernels", stream);
  stream.release(&stream);
}

void use_time(const Path& trace) {
  const auto graph = open_graph("plain.onnx");
  expect(inspect(graph, "plain.onnx", true).weights.at(0).max == 3);
  save_report({.command = "machine", .machine = this_machine()}, "machine.json");
  const ProfileOptions options{.inputs = {.dims = {{"batch", 4}}},
                               .engine = "builtin",
                               .threads = 1,
                               .runs = 3,
                               .warmup = 1,
                               .counters = false,
                               .perfetto = "perfetto.json",
                               .machine = load_machine("machine.json"),
                               .sweep = {.parameter = "", .values = {}},
                               .onnxruntime = {.provider = "", .opt_level = "", .save_trace = ""},
                               .default_python = "python3",
                               .progress = [](std::string_view) {}};
  const Report report = profile(graph, "plain.onnx", options, OperatorTable::standard());
  expect(report.latency->runs == 3 && report.totals->macs == 16);
  const Report change = diff(report, report);
  expect(!exceeds(change, 0.1));
  use_words(report, change);
  use_reports(report);
  expect(trace_report(read_trace(trace), TraceOptions{.runs = {.warmup = 0}}).latency->runs == 3);
}

ErrorKind failure_of(void (*work)()) {
  try {
    work();
  } catch (const Error& error) {
    return error.kind();
  }
  return ErrorKind::kUnsupported;
}

void use_errors() {
  expect(failure_of([] { load_model("absent.onnx"); }) == ErrorKind::kSystem);
  set_interrupt_poll([] { return true; });
  expect(failure_of([] { profile(open_graph("plain.onnx"), {}, {.engine = "builtin"}); }) == ErrorKind::kInterrupted);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  use_operators(std::make_shared<const Graph>(use_files()));
  use_time(arguments[1]);
  use_errors();
  return failures;
}
