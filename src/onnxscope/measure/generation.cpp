#include "onnxscope/measure/generation.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "onnxscope/analysis/decoder/steps.h"
#include "onnxscope/analysis/made_up_inputs.h"
#include "onnxscope/base/checked.h"
#include "onnxscope/base/os/memory.h"
#include "onnxscope/base/statistics.h"
#include "onnxscope/base/units.h"
#include "onnxscope/engines/generation.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/measure/run_budget.h"

namespace onnxscope {
namespace {

constexpr RunBudget kPromptBudget{2e6, 1, 20};  // after those that warm up
constexpr RunBudget kTracedPromptBudget{0.3e6, 1, 4};
constexpr int64_t kTracedSteps = 6;

// `given` as an input of this shape. A single number fills it, and sequences are repeated to fill the batch.
std::optional<Tensor> as_input(const Tensor& given, DataType type, const Shape& shape) {
  const bool has_other_batch = given.rank() == std::ssize(shape) && given.rank() > 0 && given.size() > 0 &&
                               std::equal(shape.begin() + 1, shape.end(), given.shape().begin() + 1);
  if (given.size() != 1 && !has_other_batch) return std::nullopt;
  const Tensor source = convert(given, type);
  Tensor input(type, shape);
  const Copier copy(source, input);
  for (int64_t at = 0; at < input.size(); at += source.size()) copy(at, 0, std::min(source.size(), input.size() - at));
  return input;
}

class StageRunner {
 public:
  StageRunner(Session& session, const Decoder& decoder, const GenerationPlan& plan, const GenerationStage& prefill)
      : decoder_(decoder), plan_(plan), prompt_common_(common_inputs(prefill)) {
    GenerationSetup setup{decoder, plan.sizes};
    for (const Decoder::Cache& cache : decoder.caches) {
      if (cache.kind == CacheKind::kEncoder && !decoder.has(InputRole::kUsesCache))
        setup.encoder_caches.emplace(cache.past.name, given_or_made_up(cache.past, prefill));
    }
    generation_ = session.start_generation(setup);
    write_prompt_steps(prefill.sizes.tokens);
  }

  void time_prompt(GenerationStage& stage) {
    const auto sum = [](const std::vector<double>& times) { return std::accumulate(times.begin(), times.end(), 0.0); };
    // An engine may put off packing its weights until the second run.
    const double first_us = sum(run_prompt().times_us), second_us = sum(run_prompt().times_us);
    std::vector<double> totals(kPromptBudget.runs_of(std::min(first_us, second_us)));
    for (double& total : totals) {
      const Generation::Steps steps = run_prompt();
      total = sum(steps.times_us);
      stage.times_us.insert(stage.times_us.end(), steps.times_us.begin(), steps.times_us.end());
      first_choice_ = steps.chosen.back();
    }
    stage.first_token_us = median(totals);
  }

  void time_steps(GenerationStage& stage, bool follows_prompt) {
    if (!follows_prompt) generation_->resize(stage.sizes.past);
    Generation::Steps steps = run_steps(stage, plan_.steps);
    stage.times_us = std::move(steps.times_us);
    stage.copied_cache = steps.copied_cache;
    if (!follows_prompt || decoder_.sequence().role != InputRole::kTokens) return;
    stage.generated_ids = {first_choice_};
    stage.generated_ids.insert(stage.generated_ids.end(), steps.chosen.begin(), steps.chosen.end() - 1);
  }

  void trace(GenerationStage& stage) {
    const bool is_whole_prompt = stage.sizes.past == 0;
    const int64_t count =
        is_whole_prompt ? 1 + kTracedPromptBudget.runs_of(*stage.first_token_us) : std::min(kTracedSteps, plan_.steps);
    is_whole_prompt ? generation_->clear() : generation_->resize(stage.sizes.past);
    std::vector<double> times_us;
    const auto work = [&] {
      if (!is_whole_prompt) times_us = run_steps(stage, count).times_us;
      while (std::ssize(times_us) < count) times_us.push_back(run_prompt().times_us.front());
    };
    stage.traced = generation_->trace(work, stage.analysis);
    stage.traced->warmup_runs = count > 1 ? 1 : 0;
    stage.traced_step_us = median({times_us.begin() + stage.traced->warmup_runs, times_us.end()});
  }

 private:
  Datum given_or_made_up(const Decoder::Input& input, const GenerationStage& stage) const {
    const Shape shape = stage.sizes.shape_of(input.shape);
    if (const auto given = plan_.given.find(input.name); given != plan_.given.end()) {
      if (const std::optional<Tensor> fitted = as_input(given->second.tensor, input.type, shape)) return *fitted;
      const bool is_for_prompt = stage.sizes.past > 0 && std::ranges::count(input.shape, StepSymbols().tokens) > 0;
      require(is_for_prompt, "the values given for '{}' have the shape {}, and it takes {}", input.name,
              text_of(given->second.tensor.shape()), text_of(shape));
    }
    const Analysis& analysis = stage.analysis;
    return InputMaker(*analysis.graph, analysis.inputs, analysis.concrete.inference).make(input.value);
  }

  NamedValues common_inputs(const GenerationStage& stage) const {
    NamedValues inputs;
    for (const Decoder::Input& input : decoder_.inputs) {
      if (input.role == InputRole::kOther || input.role == InputRole::kEmbeddings)
        inputs.emplace(input.name, given_or_made_up(input, stage));
    }
    return inputs;
  }

  NamedValues own_inputs(const StepSizes& sizes) const {
    NamedValues inputs;
    for (const Decoder::Input& input : decoder_.inputs) {
      if (follows_from_sizes(input.role)) inputs.emplace(input.name, contents_at(input, sizes));
    }
    return inputs;
  }

  // Sequence after sequence.
  std::vector<int64_t> prompt_ids() const {
    const Shape shape{plan_.sizes.batch, plan_.prompt};
    if (const auto given = plan_.given.find(decoder_.sequence().name); given != plan_.given.end())
      return as_input(given->second.tensor, DataType::kInt64, shape)->to_ints();
    constexpr int64_t kSafeIds = 2;  // where no table is in sight
    std::vector<int64_t> ids(checked_product(shape));
    std::minstd_rand random;
    for (int64_t& id : ids)
      id = static_cast<int64_t>(random() % std::max(decoder_.vocabulary.value_or(kSafeIds), int64_t{1}));
    return ids;
  }

  void write_prompt_steps(int64_t tokens) {
    const Decoder::Input& sequence = decoder_.sequence();
    const std::vector<int64_t> ids = sequence.role == InputRole::kTokens ? prompt_ids() : std::vector<int64_t>();
    StepSizes sizes = plan_.sizes;
    for (sizes.tokens = tokens; sizes.past < plan_.prompt; sizes.past += tokens) {
      NamedValues& inputs = prompt_steps_.emplace_back(own_inputs(sizes));
      std::vector<int64_t> part;
      for (auto row = ids.begin(); row != ids.end(); row += plan_.prompt)
        part.insert(part.end(), row + sizes.past, row + sizes.total());
      if (!ids.empty())
        inputs.emplace(sequence.name, Tensor::from_ints(part, sizes.shape_of(sequence.shape), sequence.type));
    }
  }

  Generation::Steps run_prompt() {
    generation_->clear();
    return generation_->run(prompt_common_, prompt_steps_);
  }

  Generation::Steps run_steps(const GenerationStage& stage, int64_t count) {
    std::vector<NamedValues> steps;
    for (StepSizes sizes = stage.sizes; std::ssize(steps) < count; ++sizes.past) steps.push_back(own_inputs(sizes));
    return generation_->run(common_inputs(stage), steps);
  }

  const Decoder& decoder_;
  const GenerationPlan& plan_;
  NamedValues prompt_common_;
  std::vector<NamedValues> prompt_steps_;
  std::unique_ptr<Generation> generation_;
  int64_t first_choice_ = 0;
};

}  // namespace

std::vector<GenerationStage> stages_of(const std::shared_ptr<const Graph>& graph, const Decoder& decoder,
                                       const GenerationPlan& plan, const OperatorTable& operators) {
  std::vector<GenerationStage> stages;
  const auto add = [&](GenerationPhase phase, int64_t past, int64_t tokens) {
    const StepSizes sizes{plan.sizes.batch, past, tokens, plan.sizes.capacity, plan.sizes.encoder};
    stages.push_back({phase, sizes, analyze_step(graph, decoder, sizes, operators)});
  };
  // Where the prompt goes in token by token, its middle step stands for all.
  decoder.takes_single_tokens() ? add(GenerationPhase::kPrefill, plan.prompt / 2, 1)
                                : add(GenerationPhase::kPrefill, 0, plan.prompt);
  for (const int64_t context : plan.contexts) add(GenerationPhase::kDecode, context, 1);
  return stages;
}

GenerationFootprint measure_stages(std::span<GenerationStage> stages, Session& session, const Decoder& decoder,
                                   const GenerationPlan& plan, FunctionRef<void(std::string_view)> announce) {
  StageRunner runner(session, decoder, plan, stages.front());
  const ContentionMeter meter(session.process());
  announce(fmt::format("Timing a prompt of {}", counted(plan.prompt, "token")));
  runner.time_prompt(stages.front());
  for (GenerationStage& stage : stages.subspan(1)) {
    announce(fmt::format("Generating {} after {}", counted(plan.steps, "token"), digits_text(stage.sizes.past)));
    runner.time_steps(stage, &stage == &stages[1] && stage.sizes.past == plan.prompt);
  }
  GenerationFootprint footprint{.contention = meter.read(), .peak_resident_bytes = session.peak_resident_bytes()};
  if (const std::optional<ResidentMemory> memory = resident_memory(session.process()))
    footprint.process_peak_bytes = memory->peak;
  announce("Profiling");
  for (GenerationStage& stage : stages) runner.trace(stage);
  return footprint;
}

}  // namespace onnxscope
