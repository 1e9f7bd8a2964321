#include "onnxscope/runtime/session.h"

#include <algorithm>
#include <utility>

#include "onnxscope/base/os/cores.h"
#include "onnxscope/parallel/parallel_for.h"
#include "onnxscope/runtime/executor.h"
#include "onnxscope/runtime/feeding.h"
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

}  // namespace

RuntimeSession::RuntimeSession(std::shared_ptr<const Graph> graph, RuntimeSessionOptions options)
    : options_(std::move(options)) {
  if (options_.parameters.threads == 0) options_.parameters.threads = usable_cores();
  const ThreadLimit limit(threads());
  program_ = std::make_shared<const Program>(compile(std::move(graph), options_));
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
