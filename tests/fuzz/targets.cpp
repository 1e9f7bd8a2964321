#include "targets.h"

#include <array>
#include <stdexcept>

#include "model_mutator.h"
#include "onnxscope/base/error.h"
#include "onnxscope/checker/checker.h"
#include "onnxscope/commands/check.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/inspect.h"
#include "onnxscope/commands/trace.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"
#include "onnxscope/format/debug_text.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/reflection.h"
#include "onnxscope/format/text_forms.h"
#include "onnxscope/format/text_parser.h"
#include "onnxscope/format/text_printer.h"
#include "onnxscope/format/wire_reader.h"
#include "onnxscope/format/wire_writer.h"
#include "onnxscope/graph/tensor_file.h"
#include "onnxscope/measure/diff.h"
#include "onnxscope/measure/workload.h"
#include "onnxscope/render/netron.h"
#include "onnxscope/render/render.h"
#include "onnxscope/report/arrow.h"
#include "onnxscope/report/groups.h"
#include "onnxscope/report/json.h"
#include "onnxscope/rewrite/rewrite.h"
#include "onnxscope/trace/perfetto.h"

namespace onnxscope::fuzz {
namespace {

// A model may honestly ask for more work than is worth a fuzzer's time.
constexpr int64_t kMostElements = 1 << 16;
constexpr int64_t kMostFlops = 1 << 21;

void expect(bool condition, const char* claim) {
  if (!condition) throw std::logic_error(claim);
}

// So that one step's refusal does not hide the next step's faults.
void attempt(FunctionRef<void()> step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
  }
}

void expect_success(FunctionRef<void()> step) {
  try {
    step();
  } catch (const Error& error) {
    expect(error.kind() == ErrorKind::kInterrupted, error.what());
  }
}

void render_everything(const Report& report) {
  expect(render_terminal(report, {}, {.width = 80}).find('\x1b') == std::string::npos, "no escape reaches a terminal");
  render_markdown(report);
  render_csv(report);
  expect_success([&] { parse_report(render_json(report)); });
}

void fuzz_wire(const Bytes& input) {
  const std::shared_ptr<ModelProto> model = load_model(input, {}, {.require_graph = false});
  expect_success([&] {
    const auto again = load_model(serialize(*model), {}, {.require_graph = false});
    expect(equal_messages(*model, *again), "a model survives being written and read");
  });
  attempt([&] { debug_text(*model); });
  attempt([&] { to_text(*model); });
  Problems problems;
  check_structure(*model, {}, problems);
}

void fuzz_text(const Bytes& input) {
  for (const MessageKind kind :
       {MessageKind::kModel, MessageKind::kGraph, MessageKind::kFunction, MessageKind::kNode}) {
    attempt([&] {
      const MessagePtr message = make_message(kind);
      parse_text(input.text(), *message);
      serialize(*message);
      parse_text(to_text(*message), *make_message(kind));
    });
  }
}

template <ModelFormat kFormat>
void fuzz_protobuf_text(const Bytes& input) {
  ModelProto model, again;
  parse_text_form(kFormat, input.text(), model);
  expect_success([&] {
    const std::string text = to_text_form(kFormat, model);
    parse_text_form(kFormat, text, again);
    expect(to_text_form(kFormat, again) == text, "a model survives being printed and read");
  });
}

void fuzz_trace(const Bytes& input) {
  const Timeline timeline = parse_trace(input);
  attempt([&] { to_perfetto(timeline); });
  render_everything(trace_report(timeline));
}

void fuzz_report(const Bytes& input) {
  Report report = parse_report(input.text());
  attempt([&] { render_everything(report); });
  attempt([&] { render_netron(report); });
  attempt([&] { render_everything(diff(report, report)); });
  for (const std::string_view list : {"nodes", "kernels", "candidates"}) {
    ArrowArrayStream stream;
    export_table(report, list, stream);
    stream.release(&stream);
  }
  for (const std::string_view by : {"op", "module", "block", "class", "shape"}) {
    report.groups = group_rows(report, by);
    render_terminal(report);
  }
}

void fuzz_npy(const Bytes& input) { parse_npy(input).clone(); }

void fuzz_analysis(const Bytes& input) {
  const auto model = read_either_form(input);
  expect_success([&] { render_everything(check(*model, {})); });
  const auto graph = std::make_shared<const Graph>(model);
  attempt([&] { render_terminal(inspect(graph, {}, true)); });
  attempt([&] { infer_shapes(*graph, Strictness::kLenient); });
  render_terminal(cost_report(analyze(graph), {}, true), {.symbolic = true});
}

bool is_small(const Analysis& analysis) {
  const auto exceeds = [](const Dim& size, int64_t most) { return size.constant() > most; };
  for (const Fact& fact : analysis.concrete.inference.facts) {
    const Fact& tensor = fact.container ? fact.container->element : fact;
    if (!tensor.shape) continue;
    if (exceeds(tensor.elements(), kMostElements)) return false;
    if (std::ranges::any_of(*tensor.shape, [&](const Dim& size) { return exceeds(size, kMostElements); })) return false;
  }
  return std::ranges::none_of(analysis.graph->nodes(),
                              [&](const Node& node) { return exceeds(analysis.concrete.of(node).flops, kMostFlops); });
}

void fuzz_runtime(const Bytes& input) {
  const auto graph = std::make_shared<const Graph>(read_either_form(input));
  try {
    if (!is_small(analyze(graph))) return;
  } catch (const Error&) {
    const RuntimeSession of_a_faulty_model(graph);
    return;
  }
  const NamedValues inputs = prepare_workload(graph, {}, OperatorTable::standard()).inputs;
  for (const bool fold_initializers : {false, true}) {
    attempt([&] {
      const RuntimeSession session(graph, {.parameters = {1}, .override_initializers = !fold_initializers});
      std::vector<Datum> outputs;
      // Later runs take other paths: the plan is reused, and weights are packed.
      for (int run = 0; run < (fold_initializers ? 3 : 1); ++run) session.run(inputs, outputs);
    });
  }
}

// Whatever rewriting accepts, it makes a model of that is as well formed, and that it then leaves alone.
void fuzz_rewrite(const Bytes& input) {
  const std::shared_ptr<const ModelProto> model = read_either_form(input);
  for (const bool inlines : {false, true}) {
    const std::shared_ptr<const ModelProto> once = rewrite(model, {.inline_functions = inlines}).model;
    expect(once->graph->output.size() == model->graph->output.size(), "a rewritten model keeps its outputs");
    expect_success([&] { const Graph resolved(once); });
    attempt([&] { expect(equal_messages(*rewrite(once).model, *once), "a second rewrite changes nothing"); });
    if (model->functions.empty()) break;
  }
  const Repeated<NodeProto>& nodes = model->graph->node;
  if (nodes.empty()) return;
  const std::vector<std::string>& middle = nodes[nodes.size() / 2].output;
  for (const RewriteOptions& options : {RewriteOptions{.inputs = middle}, {.outputs = middle}, {.expose = middle}}) {
    const std::shared_ptr<const ModelProto> part = rewrite(model, options).model;
    expect_success([&] { const Graph resolved(part); });
  }
}

constexpr std::array kTargets{Target{"wire", fuzz_wire},
                              Target{"text", fuzz_text},
                              Target{"json", fuzz_protobuf_text<ModelFormat::kJson>},
                              Target{"textproto", fuzz_protobuf_text<ModelFormat::kTextproto>},
                              Target{"trace", fuzz_trace},
                              Target{"report", fuzz_report},
                              Target{"npy", fuzz_npy},
                              Target{"analysis", fuzz_analysis, true},
                              Target{"runtime", fuzz_runtime, true},
                              Target{"rewrite", fuzz_rewrite, true}};

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

}  // namespace onnxscope::fuzz
