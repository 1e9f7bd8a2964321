#include "onnxscope/commands/contest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "onnxscope/base/os/usage.h"
#include "onnxscope/commands/cost.h"
#include "onnxscope/commands/model_report.h"
#include "onnxscope/machine/load.h"
#include "onnxscope/measure/agreement.h"
#include "onnxscope/measure/common_inputs.h"
#include "onnxscope/measure/diff.h"
#include "onnxscope/measure/disturbance.h"
#include "onnxscope/measure/estimate.h"
#include "onnxscope/measure/failure.h"
#include "onnxscope/measure/layers/layers.h"
#include "onnxscope/measure/run_budget.h"
#include "onnxscope/measure/tracing.h"
#include "onnxscope/measure/turns.h"

namespace onnxscope {
namespace {

constexpr double kSecondsPerEntrant = 2.5;
constexpr double kPatience = 3;  // times as long, for a gate that is still undecided
constexpr double kMostSittings = 3;
constexpr RunBudget kTracingBudget{0.3e6, 5, 100};

struct Contender {
  const Entrant* entrant;
  Report::Candidate row;
  std::unique_ptr<Session> session;
  std::optional<Error> failure;
  std::optional<Report> traced;
  bool disturbed = false;  // in its turns, or while it was traced

  // Does nothing once it has failed.
  void attempt(FunctionRef<void()> step) {
    if (!failure) failure = failure_of(step);
    failure ? session.reset() : session->rest();
  }
};

// Traces are made one after another, and the machine's speed may change between them. So kernels are scaled to the time
// that was measured in turns. A very short run is mostly the call itself, so its kernels are never scaled up.
void scale_kernels_to(Report& traced, double median_us) {
  constexpr double kMostlyKernelsUs = 1000;
  const double kernels_us = traced.latency->kernels_us.value_or(0);
  if (kernels_us < std::min(median_us, kMostlyKernelsUs)) return;
  const double scale = median_us / kernels_us;
  for (Report::Kernel& kernel : traced.kernels) {
    kernel.median_us *= scale;
    for (double& block : kernel.block_medians_us) block *= scale;
  }
}

// Under load, a kernel's time may be mostly a wait for a core. Its verdict then stands only where it accounts for a
// good part of a change that the turns showed.
void withhold_doubtful_verdicts(Report::Candidate& row, double reference_us) {
  constexpr double kGoodPart = 0.25;
  const double change_us = std::abs(*row.median_us - reference_us);
  for (Report::Change& kernel : row.kernels) {
    if (!kernel.before || !kernel.after) continue;
    if (kernel.verdict == row.verdict && std::abs(*kernel.after - *kernel.before) >= kGoodPart * change_us) continue;
    kernel.verdict = ChangeVerdict::kNoise;
    kernel.change_low = kernel.change_high = std::nullopt;
  }
}

std::vector<CommonInputs::Model> as_takers_of_inputs(std::span<const ComparedModel> models) {
  std::vector<CommonInputs::Model> takers;
  for (const ComparedModel& model : models) takers.push_back({model.graph, model.operators});
  return takers;
}

class Contest {
 public:
  Contest(Report& report, std::span<const ComparedModel> models, std::span<const Entrant> entrants,
          const CompareOptions& options)
      : report_(report), models_(models), options_(options), inputs_(naming_file(models[0].path, [&] {
          return CommonInputs(as_takers_of_inputs(models), options.inputs, options.data);
        })) {
    for (const Entrant& entrant : entrants)
      contenders_.push_back({&entrant, row_of(entrant, models, contenders_.empty())});
  }

  void run(Profiles profiles) {
    const int64_t start_ns = now_ns();
    open_all();
    const double opening_s = static_cast<double>(now_ns() - start_ns) / 1e9;
    reference().attempt([&] { check_repeatability(); });
    if (!reference().failure) check_outputs();
    time_in_turns(opening_s);
    if (std::ranges::all_of(contenders_, [](const Contender& contender) { return contender.failure.has_value(); }))
      throw reference().failure->in_file(models_[0].path.native());
    for (Contender& contender : contenders_) {
      if (profiles == Profiles::kWanted) trace(contender);
    }
    write_report();
    if (options_.layers) compare_layers();
  }

 private:
  Contender& reference() { return contenders_.front(); }
  const Workload& workload_of(const Contender& contender) { return inputs_.workload(contender.entrant->model); }

  void announce(std::string_view step) const {
    if (options_.progress) options_.progress(step);
  }

  std::unique_ptr<Session> open_like(const Contender& contender, std::shared_ptr<const Graph> graph) {
    const Entrant& entrant = *contender.entrant;
    return entrant.engine->open(std::move(graph),
                                {.threads = entrant.threads,
                                 .timeout_s = options_.timeout_s,
                                 .override_initializers = inputs_.overrides_initializers(entrant.model),
                                 .operators = models_[entrant.model].operators,
                                 .kernels = options_.kernels,
                                 .onnxruntime = entrant.onnxruntime.value_or(options_.onnxruntime)});
  }

  // Returns the microseconds to the first result.
  double open(Contender& contender) {
    announce("Opening " + contender.row.label);
    const ComparedModel& model = models_[contender.entrant->model];
    require_weights(model.graph->model(), model.path);
    const Workload& workload = workload_of(contender);
    contender.session.reset();
    contender.session = open_like(contender, model.graph);
    const double first_result_us =
        contender.session->startup_us() + contender.session->time(workload.inputs, 1).front();
    contender.session->rest();
    return first_result_us;
  }

  void open_all() {
    for (Contender& contender : contenders_) {
      contender.attempt([&] {
        contender.row.first_result_us = open(contender);
        contender.row.peak_resident_bytes = contender.session->peak_resident_bytes();
      });
    }
  }

  void check_repeatability() {
    const Workload& workload = inputs_.workload(0);
    Agreement itself(workload.analysis, *workload.analysis.graph);
    const NamedValues once = itself.evaluate(*reference().session, workload.inputs);
    itself.add(once, itself.evaluate(*reference().session, workload.inputs));
    Report::Candidate again;
    itself.report_in(again, warnings_);
    if (again.relative_error == 0) return;
    warnings_.push_back(
        {"not-repeatable",
         fmt::format(
             "the reference differs from itself from run to run{}, as with random operators: the errors include that",
             again.relative_error ? fmt::format(" by {:.3g}", *again.relative_error) : "")});
  }

  // Sample by sample, so that only a metric needs all the outputs at once.
  void check_outputs() {
    std::vector<Agreement> agreements;
    agreements.reserve(contenders_.size());
    for (const Contender& contender : contenders_)
      agreements.emplace_back(inputs_.workload(0).analysis, *models_[contender.entrant->model].graph);
    std::vector<std::vector<NamedValues>> outputs(contenders_.size());
    for (size_t sample = 0; sample < inputs_.samples(); ++sample) {
      announce(fmt::format("Comparing outputs: sample {} of {}", sample + 1, inputs_.samples()));
      for (size_t i = 0; i < contenders_.size(); ++i) {
        if (!options_.metric) outputs[i].clear();
        Contender& contender = contenders_[i];
        contender.attempt([&] {
          naming_file(options_.data.empty() ? Path() : options_.data[sample].origin, [&] {
            outputs[i].push_back(
                agreements[i].evaluate(*contender.session, inputs_.values(contender.entrant->model, sample)));
          });
          agreements[i].add(outputs[0].back(), outputs[i].back());
        });
        if (reference().failure) return;
      }
    }
    for (size_t i = 0; i < contenders_.size(); ++i) {
      if (contenders_[i].failure) continue;
      agreements[i].report_in(contenders_[i].row, warnings_);
      if (options_.metric && i > 0) report_metric(contenders_[i].row, options_.metric(outputs[0], outputs[i]));
    }
  }

  void time_in_turns(double opening_s) {
    std::vector<Player> players;
    players.reserve(contenders_.size());
    for (Contender& contender : contenders_) {
      players.push_back({.session = contender.session.get(),
                         .inputs = contender.failure ? nullptr : &workload_of(contender).inputs,
                         .threads = contender.entrant->threads,
                         .failure = contender.failure});
    }
    const double seconds = options_.budget_s.value_or(kSecondsPerEntrant * static_cast<double>(players.size()));
    // Opening the sessions anew must take less time than the turns do.
    const TurnPlan plan{.seconds = seconds,
                        .threshold = options_.fail_above,
                        .patient_seconds = options_.budget_s.value_or(kPatience * seconds),
                        .sittings = static_cast<int>(std::min(1 + 0.75 * seconds / opening_s, kMostSittings))};
    const auto renew = [&](size_t position) {
      open(contenders_[position]);
      return contenders_[position].session.get();
    };
    take_turns(players, plan, renew, [&](int64_t round) { announce(fmt::format("Taking turns: round {}", round)); });
    for (size_t i = 0; i < players.size(); ++i) {
      contenders_[i].failure = players[i].failure;
      players[i].failure ? contenders_[i].session.reset()
                         : take_standing(contenders_[i], standing_of(players[i], players[0]));
    }
    count_rounds(players);
  }

  void take_standing(Contender& contender, const Standing& standing) {
    report_standing(contender.row, standing);
    contender.disturbed = standing.rests_on_disturbed_turns;
    if (!contender.disturbed) return;
    warnings_.push_back(
        {std::string(kDisturbedMeasurement),
         "other work held the candidates up in most rounds. They took turns under it, so their speed-ups "
         "are those on a busy machine, and their times are too high"});
  }

  void count_rounds(std::span<const Player> players) {
    for (size_t round = 0;; ++round) {
      const auto played = [&](const Player& player) { return round < player.turns.size(); };
      const auto disturbed = [&](const Player& player) { return played(player) && player.turns[round].disturbed; };
      if (std::ranges::none_of(players, played)) return;
      ++report_.comparison->rounds;
      report_.comparison->disturbed_rounds += std::ranges::any_of(players, disturbed) ? 1 : 0;
    }
  }

  // A candidate whose profiler fails has been measured all the same.
  void trace(Contender& contender) {
    if (contender.failure) return;
    announce("Profiling " + contender.row.label);
    const std::optional<Error> failure = failure_of([&] {
      const ContentionMeter meter(contender.session->process());
      Report traced =
          traced_report(*contender.session, workload_of(contender), kTracingBudget.runs_of(*contender.row.median_us));
      contender.disturbed |= sign_of_load(meter.read(), contender.entrant->threads).has_value();
      scale_kernels_to(traced, *contender.row.median_us);
      contender.traced = std::move(traced);
    });
    if (failure && failure->kind() == ErrorKind::kUnsupported) return disqualify(contender, *failure);
    if (failure)
      warnings_.push_back(
          {"no-kernels", fmt::format("the kernels of {} are unknown: {}", contender.row.label, failure->what())});
    const Report::Engine engine = contender.session->description();
    std::tie(contender.row.engine_version, contender.row.provider, contender.row.threads) =
        std::tie(engine.version, engine.provider, engine.threads);
    contender.session.reset();
  }

  // What was measured is not what was asked for.
  void disqualify(Contender& contender, Error reason) {
    if (&contender == &reference()) throw reason.in_file(models_[0].path.native());
    contender = {
        .entrant = contender.entrant, .row = row_of(*contender.entrant, models_, false), .failure = std::move(reason)};
  }

  void write_report() {
    const Analysis& analysis = inputs_.workload(0).analysis;
    report_.model = model_section(analysis, models_[0].path);
    report_.dimensions = dimension_rows(analysis);
    for (Contender& contender : contenders_) {
      if (contender.failure) contender.row.failure = contender.failure->what();
      if (contender.traced && reference().traced && &contender != &reference())
        contender.row.kernels = kernel_changes(*reference().traced, *contender.traced, kMarginBetweenQuietRuns);
      if (!contender.row.kernels.empty() && (contender.disturbed || reference().disturbed))
        withhold_doubtful_verdicts(contender.row, *reference().row.median_us);
      report_.candidates.push_back(contender.row);
    }
    for (const auto* warnings : {&analysis.warnings, &inputs_.warnings(), &std::as_const(warnings_)}) {
      for (const Warning& warning : *warnings) {
        if (std::ranges::count(report_.warnings, warning) == 0) report_.warnings.push_back(warning);
      }
    }
  }

  LayerSubject as_subject(const Contender& contender) {
    const size_t model = contender.entrant->model;
    return {&workload_of(contender).analysis, models_[model].operators, &*contender.traced,
            [this, &contender](std::shared_ptr<const Graph> part) { return open_like(contender, std::move(part)); },
            [this, model](size_t sample) { return inputs_.values(model, sample); }};
  }

  void compare_layers() {
    for (const Contender& contender : contenders_) {
      if (contender.traced) continue;
      return report_.warnings.push_back(
          {"unknown-layers", fmt::format("the layers were not compared, because {} could not be {}",
                                         contender.row.label, contender.failure ? "run" : "profiled")});
    }
    add_layers(report_,
               {{as_subject(contenders_[0]), as_subject(contenders_[1])}, inputs_.samples(), options_.progress},
               options_.tolerance);
    report_.nodes = reference().traced->nodes;
  }

  Report& report_;
  std::span<const ComparedModel> models_;
  const CompareOptions& options_;
  CommonInputs inputs_;
  std::vector<Contender> contenders_;
  std::vector<Warning> warnings_;
};

}  // namespace

Report traced_report(Session& session, const Workload& workload, int64_t runs) {
  Report traced = cost_report(workload.analysis, {});
  add_traced_runs(traced, session, trace_runs(session, workload, {.runs = runs}), workload.analysis);
  return traced;
}

Report::Candidate row_of(const Entrant& entrant, std::span<const ComparedModel> models, bool is_reference) {
  return {.label = entrant.label,
          .model = models[entrant.model].path.native(),
          .engine = std::string(entrant.engine->name()),
          .reference = is_reference};
}

void run_contest(Report& report, std::span<const ComparedModel> models, std::span<const Entrant> entrants,
                 const CompareOptions& options, Profiles profiles) {
  Contest(report, models, entrants, options).run(profiles);
}

}  // namespace onnxscope
