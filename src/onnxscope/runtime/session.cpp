#include "onnxscope/runtime/session.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "onnxscope/base/os/cores.h"
#include "onnxscope/parallel/parallel_for.h"
#include "onnxscope/runtime/executor.h"
#include "onnxscope/runtime/fusion/fusion.h"
#include "onnxscope/runtime/linking.h"
#include "onnxscope/runtime/lowering.h"
#include "onnxscope/runtime/recorder.h"

namespace onnxscope {
namespace {

// A static is locked while it is made, and a child that is forked meanwhile would wait for it for ever.
void finish_lazy_statics() {
  OperatorTable::standard();
  KernelTable::standard();
  Dim::unknown();
  empty_message(MessageKind{});
  Attributes(Node{}).integers("absent");
}

[[maybe_unused]] const bool kStaticsPrecedeFork = (before_fork(finish_lazy_statics), true);

Program compile(std::shared_ptr<const Graph> graph, const RuntimeSessionOptions& options) {
  Refusals refusals;
  Program program = lower(std::move(graph), options, refusals);
  if (refusals.empty()) {
    remove_dead_steps(program);
    if (options.fuse) fuse(program);
  }
  make_kernels(program, refusals);
  refusals.throw_if_any();
  find_lifetimes(program);
  return program;
}

std::vector<std::string_view> names_of(const Graph& graph, std::span<const ValueId> values) {
  std::vector<std::string_view> names;
  names.reserve(values.size());
  for (const ValueId value : values) names.push_back(graph.value(value).name);
  return names;
}

void check_input_shape(const Program& program, ValueId input, const Tensor& tensor) {
  const std::optional<Dims>& wanted = program.facts[input].shape;
  const auto agrees = [](const Dim& dim, int64_t size) { return dim.constant().value_or(size) == size; };
  if (!wanted || std::ranges::equal(*wanted, tensor.shape(), agrees)) return;
  const Value& value = program.graph->value(input);
  const Fact declared = Fact::declared(*value.declared, [](std::string_view name) { return Dim::symbol(name); });
  fail("'{}' must have the shape {}, but it has {}", value.name, text_of(*declared.shape), text_of(tensor.shape()));
}

void feed_input(Executor& executor, ValueId input, const Datum& datum) {
  check_type(executor.program(), input, datum);
  if (datum.kind == Datum::Kind::kTensor) check_input_shape(executor.program(), input, datum.tensor);
  if (datum.tensor.is_aligned() && std::ranges::all_of(datum.sequence, &Tensor::is_aligned))
    return executor.write(input, datum);
  Datum copy = datum;
  copy.tensor = copy.tensor.aligned();
  for (Tensor& item : copy.sequence) item = item.aligned();
  executor.write(input, copy);
}

void check_input_names(const Program& program, const NamedValues& inputs) {
  const std::vector<std::string_view> names = names_of(*program.graph, program.inputs);
  const std::set<std::string_view> known(names.begin(), names.end());
  const std::vector<std::string_view> stored = names_of(*program.graph, program.graph->main().defaulted);
  for (const auto& [name, datum] : inputs) {
    if (known.contains(name)) continue;
    require(std::ranges::count(stored, name) == 0,
            "'{}' is an initializer: to replace it, make the session with override_initializers", name);
    fail("the model has no input '{}': its inputs are {}", name, fmt::format("{}", fmt::join(names, ", ")));
  }
}

void feed_inputs(Executor& executor, const NamedValues& inputs) {
  const Program& program = executor.program();
  const size_t required = program.inputs.size() - program.defaults.size();
  size_t used = 0;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const ValueId input = program.inputs[i];
    const std::string_view name = program.graph->value(input).name;
    if (const auto given = inputs.find(name); given != inputs.end()) {
      feed_input(executor, input, given->second);
      ++used;
    } else if (i >= required || program.facts[input].kind == Fact::Kind::kOptional) {
      feed_input(executor, input, i >= required ? program.defaults[i - required] : Datum());
    } else {
      check_input_names(program, inputs);
      fail("the input '{}' is missing", name);
    }
  }
  if (used != inputs.size()) check_input_names(program, inputs);
}

}  // namespace

RuntimeSession::RuntimeSession(std::shared_ptr<const Graph> graph, RuntimeSessionOptions options)
    : options_(std::move(options)) {
  if (options_.parameters.threads == 0) options_.parameters.threads = usable_cores();
  const ThreadLimit limit(threads());
  program_ = std::make_unique<const Program>(compile(std::move(graph), options_));
}

RuntimeSession::RuntimeSession(std::shared_ptr<const ModelProto> model, RuntimeSessionOptions options)
    : RuntimeSession(std::make_shared<const Graph>(std::move(model)), std::move(options)) {}

RuntimeSession::~RuntimeSession() = default;

std::unique_ptr<Executor> RuntimeSession::take_executor() const {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return std::make_unique<Executor>(*program_);
  }
  std::unique_ptr<Executor> executor = std::move(idle_.back());
  idle_.pop_back();
  return executor;
}

void RuntimeSession::run(const NamedValues& inputs, std::vector<Datum>& outputs, RunRecorder* recorder) const {
  const ThreadLimit limit(threads());
  ParallelRegionCollector* collector = options_.parallel_region_collector.get();
  if (recorder != nullptr) {
    if (recorder->collector() != nullptr) collector = recorder->collector();
    recorder->begin_run(graph());
  }
  outputs.resize(graph().main().outputs.size());
  for (Datum& output : outputs) output.tensor.set_storage(nullptr);
  std::unique_ptr<Executor> executor = take_executor();
  feed_inputs(*executor, inputs);
  executor->run(outputs, collector, recorder);
  if (recorder != nullptr) recorder->end_run();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(executor));
}

std::vector<Datum> RuntimeSession::run(const NamedValues& inputs, RunRecorder* recorder) const {
  std::vector<Datum> outputs;
  run(inputs, outputs, recorder);
  return outputs;
}

const Graph& RuntimeSession::graph() const { return *program_->graph; }

std::vector<std::string_view> RuntimeSession::input_names() const { return names_of(graph(), program_->inputs); }

std::vector<std::string_view> RuntimeSession::output_names() const { return names_of(graph(), graph().main().outputs); }

std::vector<RuntimeSession::KernelInfo> RuntimeSession::kernels() const {
  std::vector<KernelInfo> all;
  for (const Block& block : program_->blocks) {
    for (const Step& step : block.steps) all.push_back({step.node->name, step.node->op_type, step.sources});
  }
  return all;
}

std::optional<Tensor> RuntimeSession::map_keys(size_t output) const {
  const NodeId producer = graph().value(graph().main().outputs.at(output)).producer;
  if (producer == kAbsent || !is_zip_map(graph().node(producer))) return std::nullopt;
  const Attributes attributes(graph().node(producer));
  const std::vector<int64_t>& numbers = attributes.integers("classlabels_int64s");
  const std::vector<std::string>& texts = attributes.texts("classlabels_strings");
  if (texts.empty()) return Tensor::from_ints(numbers, {std::ssize(numbers)});
  Tensor keys(DataType::kString, {std::ssize(texts)});
  std::ranges::copy(texts, keys.mutable_data<std::string>());
  return keys;
}

ParallelRegionReport RuntimeSession::parallel_region_report() const {
  require(options_.parallel_region_collector != nullptr, "the session was made without a parallel_region_collector");
  return options_.parallel_region_collector->report();
}

std::vector<const Operator*> runnable_operators() {
  const OperatorTable& table = OperatorTable::standard();
  std::vector<const Operator*> rows = table.rows();
  std::erase_if(rows, [&](const Operator* op) {
    const bool runs = KernelTable::standard().find(*op) != nullptr || control_of(*op) != Control::kNone ||
                      op->name == "Constant" || op->name == "ZipMap";
    return !runs || op != table.find(op->domain, op->name, kUnstatedOpset);
  });
  return rows;
}

}  // namespace onnxscope
