#include "onnxscope/commands/tuning/engine_bench.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "onnxscope/advice/findings.h"
#include "onnxscope/base/os/file_stamp.h"
#include "onnxscope/base/statistics.h"
#include "onnxscope/commands/contest.h"
#include "onnxscope/format/wire_writer.h"
#include "onnxscope/measure/disturbance.h"
#include "onnxscope/measure/failure.h"
#include "onnxscope/measure/layers/layers.h"
#include "onnxscope/measure/run_budget.h"
#include "onnxscope/measure/turns.h"

namespace onnxscope {
namespace {

// Shares of the budget.
constexpr double kForOutputs = 0.02, kForARace = 0.04;

constexpr RunBudget kDiagnosisBudget{0.3e6, 1, 30};
constexpr size_t kSamplesForLayers = 4;

// The first player is the rival, and the second its challenger. A race is over once a gain is plain, or too small.
bool is_decided(std::span<const Player> players) {
  constexpr double kLeastGain = 0.08;
  if (players[0].failure || players[1].failure) return true;
  const auto [centre, margin] = *standing_of(players[1], players[0]).log_speedup;
  return margin && (centre + *margin < kLeastGain || centre > 2 * *margin);
}

std::vector<std::string> names_of_settings(const Recipe& recipe) {
  std::vector<std::string> names;
  for (const Remedy& remedy : std::span(recipe.remedies).subspan(recipe.of_model().size()))
    names.push_back(remedy.name);
  return names;
}

}  // namespace

EngineBench::EngineBench(const ComparedModel& model, std::shared_ptr<const Engine> engine, const EngineWishes& wishes,
                         const TuneOptions& options)
    : model_(model),
      options_(options),
      inputs_({{model.graph, model.operators}}, options.inputs, options.data),
      workshop_(model.graph, wishes) {
  Entry& entry = entries_.emplace_back();
  entry.recipe = {std::move(engine)};
  entry.product = &workshop_.make({}, {});
  entry.settings = {.threads = options.threads.empty() ? 0 : options.threads.front(),
                    .timeout_s = options.timeout_s,
                    .override_initializers = inputs_.overrides_initializers(0),
                    .operators = model.operators,
                    .kernels = options.kernels,
                    .onnxruntime = options.onnxruntime};
  entry.row = {.label = "as given",
               .model = model.path.native(),
               .engine = std::string(entry.recipe.engine->name()),
               .reference = true,
               .speedup = 1,
               .speedup_low = 1,
               .speedup_high = 1,
               .verdict = ChangeVerdict::kSame,
               .relative_error = 0,
               .outcome = TrialOutcome::kOriginal};
  entry.qualifies = true;
  announce("Running the model as given");
  open(entry);
  describe(entry);
  const double first_run_us = *entry.row.first_result_us - entry.session->startup_us();
  const std::vector<double> times =
      entry.session->time(workload().inputs, RunBudget{0.1e6, 1, 10}.runs_of(first_run_us));
  entry.row.median_us = median(times);
  entry.row.runs = std::ssize(times);
  judge_.emplace(inputs_, *entry.session, options, *model.operators, *entry.row.median_us,
                 kForOutputs * options.budget_s);
  profile_original(*entry.row.median_us);
  if (const auto keep_from_optimizing = entry.recipe.engine->habits().keep_from_optimizing;
      keep_from_optimizing != nullptr && judge_->allows_for_quantization()) {
    SessionSettings literal = entry.settings;
    keep_from_optimizing(literal);
    failure_of([&] { judge_->allow_for_fusions(*entry.recipe.engine->open(model.graph, literal)); });
  }

  constexpr double kLeastTimeoutS = 10, kTimesOriginal = 10;
  timeout_s_ = options.timeout_s.value_or(std::max(kLeastTimeoutS, kTimesOriginal * *entry.row.first_result_us / 1e6));
}

// Without a profile, remedies are tried in their usual order.
void EngineBench::profile_original(double run_us) {
  Entry& entry = entries_.front();
  announce("Profiling");
  const std::optional<Error> failure = failure_of([&] {
    profile_ = traced_report(*entry.session, workload(), kDiagnosisBudget.runs_of(run_us));
    profile_.latency->median_us = run_us;
    add_findings(profile_, entry.recipe.engine->habits(), &workload().analysis, {});
  });
  if (failure && failure->kind() == ErrorKind::kUnsupported) throw Error(*failure);
  if (failure) warnings_.push_back({"no-kernels", fmt::format("the model could not be profiled: {}", failure->what())});
  profile_.engine = entry.session->description();
  entry.row.threads = profile_.engine->threads;
  failure ? entry.session.reset() : entry.session->rest();
}

Trial& EngineBench::enter(const Recipe& recipe) {
  Entry entry;
  entry.recipe = recipe;
  entry.row = {
      .label = label_of(recipe), .engine = std::string(recipe.engine->name()), .outcome = TrialOutcome::kUntimed};
  announce("Trying " + entry.row.label);
  attempt(entry, [&] { entry.product = &workshop_.make(recipe.of_model(), judge_->calibration()); });
  for (Entry& earlier : entries_) {
    const bool has_same_model = entry.runs()
                                    ? earlier.product != nullptr && earlier.product->graph == entry.product->graph
                                    : earlier.row.label == entry.row.label;
    if (has_same_model && earlier.recipe.engine == recipe.engine &&
        names_of_settings(earlier.recipe) == names_of_settings(recipe))
      return earlier;
  }
  if (recipe.engine != original().recipe.engine) entry.row.remedies.push_back("engine=" + entry.row.engine);
  const auto add_remedies = [&](const std::vector<std::string>& names) {
    entry.row.remedies.insert(entry.row.remedies.end(), names.begin(), names.end());
  };
  if (entry.runs()) add_remedies(entry.product->steps);
  for (const Remedy& remedy : entry.runs() ? std::span<const Remedy>() : recipe.of_model()) add_remedies({remedy.name});
  add_remedies(names_of_settings(recipe));

  entry.settings = recipe.applied_to(entries_.front().settings);
  entry.settings.timeout_s = timeout_s_;
  attempt(entry, [&] {
    open(entry);
    describe(entry);
    judge_->assess(entry, *entry.product->graph, *entry.session);
    if (!entry.qualifies) entry.row.outcome = TrialOutcome::kInexact;
  });
  if (!entry.qualifies && recipe.at(Remedy::Stage::kQuantization) == nullptr) entry.session.reset();
  return entries_.emplace_back(std::move(entry));
}

bool EngineBench::outruns(Trial& challenger, Trial& rival) {
  std::vector<Entry*> field{static_cast<Entry*>(&rival), static_cast<Entry*>(&challenger)};
  if (std::ranges::count(field, &entries_.front()) == 0) field.push_back(&entries_.front());
  close_sessions({&challenger, &rival, &original()});
  announce(fmt::format("Timing {}", challenger.row.label));
  std::vector<Player> players;
  for (Entry* entry : field) {
    if (!entry->session) attempt(*entry, [&] { open(*entry); });
    if (!entry->session) return false;
    players.push_back(
        {.session = entry->session.get(), .inputs = &workload().inputs, .threads = entry->settings.threads});
  }
  take_turns(
      players, {.seconds = std::min(kForARace * options_.budget_s, 4.0), .is_settled = is_decided},
      [](size_t) -> Session* { return nullptr; }, [&](int64_t) { ++rounds_.rounds; });

  const Player& reference = players[std::ranges::find(field, &entries_.front()) - field.begin()];
  for (size_t i = 0; i < field.size(); ++i) {
    if (players[i].failure) attempt(*field[i], [&] { throw Error(*players[i].failure); });
    if (!players[i].failure && (field[i]->row.reference || !field[i]->row.speedup))
      report_standing(field[i]->row, standing_of(players[i], reference));
  }
  if (players[0].failure || players[1].failure) return !players[1].failure;
  const Standing standing = standing_of(players[1], players[0]);
  const Warning disturbed{std::string(kDisturbedMeasurement),
                          "other work held candidates up during the search, so a remedy may have been misjudged"};
  if (standing.rests_on_disturbed_turns && std::ranges::count(warnings_, disturbed) == 0)
    warnings_.push_back(disturbed);
  return standing.log_speedup->margin && standing.log_speedup->centre > *standing.log_speedup->margin;
}

std::vector<LayerCost> EngineBench::layer_costs(const Trial& trial) {
  const auto& entry = static_cast<const Entry&>(trial);
  const std::span<const NamedValues> samples = judge_->calibration();
  if (samples.empty()) return {};
  close_sessions();
  announce("Ranking the layers of " + entry.row.label);
  const auto open_like = [&](std::shared_ptr<const Graph> graph) {
    return entry.recipe.engine->open(std::move(graph), entry.settings);
  };
  const std::shared_ptr<const Graph>& in_float = entry.product->before_quantizing;
  Report found;
  const std::optional<Error> failure = failure_of([&] {
    CommonInputs inputs(
        {{model_.graph, model_.operators}, {in_float, model_.operators}, {entry.product->graph, model_.operators}},
        options_.inputs, std::span(options_.data).first(1));
    std::array<Report, 2> traced;
    LayerSetting setting{
        .samples = std::min(samples.size(), kSamplesForLayers), .checks_fusions = false, .looks_inside = false};
    for (const Side side : {kReference, kCandidate}) {
      const Workload& workload = inputs.workload(1 + side);
      traced[side] = traced_report(*open_like(workload.analysis.graph), workload,
                                   kDiagnosisBudget.runs_of(*original().row.median_us));
      setting.subjects[side] = {&workload.analysis, model_.operators, &traced[side], open_like,
                                [&](size_t sample) { return samples[sample]; }};
    }
    add_layers(found, setting, std::nullopt);
  });
  if (failure)
    found.warnings.push_back({"unknown-layers", fmt::format("the layers could not be ranked: {}", failure->what())});
  warnings_.insert(warnings_.end(), found.warnings.begin(), found.warnings.end());

  constexpr double kRounding = 1e-5;
  const double saved_share = 1 - 1 / entry.row.speedup.value_or(1);
  std::vector<LayerCost> layers;
  for (const Report::TensorError& tensor : found.tensors) {
    const double error = tensor.own_mismatch.empty() ? tensor.own_error.value_or(0) : 1;
    if (error <= kRounding) continue;
    // Two short profiles say little of one layer, so its own saving is averaged with its share of the model's.
    const double before_us = tensor.reference_us.value_or(0);
    const double saved_us = std::midpoint(before_us - tensor.candidate_us.value_or(0), before_us * saved_share);
    LayerCost& layer = layers.emplace_back(LayerCost{.error = error, .saved_us = saved_us});
    for (const int64_t node : tensor.nodes) layer.nodes.emplace_back(in_float->node(static_cast<NodeId>(node)).name);
  }
  return layers;
}

std::vector<Warning> EngineBench::warnings() const {
  std::vector<Warning> all = inputs_.warnings();
  for (const auto* more : {&judge_->warnings(), &warnings_}) all.insert(all.end(), more->begin(), more->end());
  return all;
}

void EngineBench::close_sessions(std::initializer_list<const Trial*> spared) {
  for (Entry& entry : entries_) {
    if (std::ranges::count(spared, &entry) == 0) entry.session.reset();
  }
}

void EngineBench::announce(std::string_view step) const {
  if (options_.progress) options_.progress(step);
}

void EngineBench::open(Entry& entry) {
  entry.session = entry.recipe.engine->open(entry.product->graph, entry.settings);
  const double first_result_us = entry.session->startup_us() + entry.session->time(workload().inputs, 1).front();
  if (!entry.row.first_result_us) entry.row.first_result_us = first_result_us;
}

// Does nothing once the entry has failed. Nothing can be measured without the original, so its failure is passed on.
void EngineBench::attempt(Entry& entry, FunctionRef<void()> step) {
  if (!entry.runs()) return;
  const std::optional<Error> failure = failure_of(step);
  if (!failure) return entry.session ? entry.session->rest() : void();
  if (entry.row.reference) throw Error(*failure);
  entry.session.reset();
  entry.qualifies = false;
  entry.row.failure = failure->what();
  entry.row.outcome = TrialOutcome::kFailed;
}

// The code is asked for now, since the session may not outlive the search.
void EngineBench::describe(Entry& entry) {
  const Report::Engine engine = entry.session->description();
  Report::Candidate& row = entry.row;
  std::tie(row.engine_version, row.provider, row.threads) = std::tie(engine.version, engine.provider, engine.threads);
  if (!row.threads && entry.recipe.engine == original().recipe.engine) row.threads = original().row.threads;
  row.peak_resident_bytes = entry.session->peak_resident_bytes();
  row.file_bytes = static_cast<int64_t>(encode(entry.product->graph->model()).size());
  const bool is_in_its_file = entry.product->graph == model_.graph && stamp_of(model_.path);
  const Path& file = options_.save.empty() && is_in_its_file ? model_.path : options_.save;
  entry.code = entry.session->python_code(file.empty() ? Path(kUnsavedModel) : absolute(file));
}

std::string EngineBench::label_of(const Recipe& recipe) const {
  std::vector<std::string_view> parts;
  if (recipe.engine != entries_.front().recipe.engine) parts.push_back(recipe.engine->name());
  for (const Remedy& remedy : recipe.remedies) parts.emplace_back(remedy.label);
  return fmt::to_string(fmt::join(parts, " + "));
}

}  // namespace onnxscope
