#include "onnxscope/commands/llm/planning.h"

#include <algorithm>
#include <set>
#include <utility>

#include "onnxscope/analysis/decoder/steps.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

constexpr int64_t kUsualPrompt = 128, kUsualContext = 2048, kUsualSteps = 32, kUsualEncoderLength = 128;
constexpr int64_t kLongestSequence = 1 << 24, kMostSteps = 100'000;

// A size that several options may speak of.
class WishedSize {
 public:
  WishedSize(std::string_view what, std::optional<int64_t> given) : what_(what) {
    if (given) wish(*given);
  }

  void wish(int64_t size) {
    require(size >= 1 && size <= kLongestSequence, "{} must be from 1 to {}, not {}", what_, kLongestSequence, size);
    require(size_.value_or(size) == size, "{} is given both as {} and as {}", what_, size_.value_or(0), size);
    size_ = size;
  }

  const std::optional<int64_t>& size() const { return size_; }

 private:
  std::string_view what_;
  std::optional<int64_t> size_;
};

class GenerationPlanner {
 public:
  GenerationPlanner(const std::shared_ptr<const Graph>& graph, const Decoder& decoder, const LlmOptions& options,
                    Report& report)
      : graph_(graph),
        decoder_(decoder),
        options_(options),
        report_(report),
        batch_("the batch", options.batch),
        prompt_("the prompt's length", options.prompt),
        encoder_("the encoder's length", std::nullopt) {}

  GenerationPlan plan(std::optional<int64_t> trained_length, const OperatorTable& operators) && {
    const InputOptions inputs = options_.data ? with_data() : options_.inputs;
    for (const auto& [name, size] : inputs.dims) take_dimension(name, size);
    for (const auto& [name, shape] : inputs.shapes) take_shape(input_named(name), shape);
    for (const auto& [name, tensor] : inputs.values) take_value(input_named(name), tensor);
    if (!ignored_.empty()) {
      report_.warnings.push_back({"ignored-input", fmt::format("what was given for {} is left aside, since each step "
                                                               "sets that itself, for sequences without padding",
                                                               list_of(ignored_, 3))});
    }
    settle_batch_and_encoder();
    settle_lengths(trained_length, operators);
    return std::move(plan_);
  }

 private:
  InputOptions with_data() const {
    std::vector<Warning> of_missing_inputs;  // which a decoder's steps fill in
    return with_sample(options_.inputs, *options_.data, *graph_, of_missing_inputs);
  }

  // Null for one that the steps set.
  const Decoder::Input* input_named(const std::string& name) {
    const auto input = std::ranges::find(decoder_.inputs, name, &Decoder::Input::name);
    if (input != decoder_.inputs.end() && !follows_from_sizes(input->role)) return &*input;
    const auto cache =
        std::ranges::find(decoder_.caches, name, [](const Decoder::Cache& each) { return each.past.name; });
    if (cache != decoder_.caches.end() && cache->kind == CacheKind::kEncoder) return &cache->past;
    require(input != decoder_.inputs.end() || cache != decoder_.caches.end(),
            "the model has no input '{}'. It takes its prompt in '{}'", name, decoder_.sequence().name);
    ignored_.push_back(name);
    return nullptr;
  }

  void take_dimension(const std::string& name, int64_t size) {
    if (name == "batch" || name == decoder_.batch_name) return batch_.wish(size);
    if (name == decoder_.tokens_name) return prompt_.wish(size);
    if (std::ranges::count(decoder_.encoder_names, name) > 0) return encoder_.wish(size);
    require(std::ranges::count(decoder_.given_names, name) > 0,
            "'{}' is no size that can be set for a decoder: --prompt, --context and --batch set its lengths", name);
  }

  void take_shape(const Decoder::Input* input, const Shape& shape, bool takes_batch = true) {
    if (input == nullptr) return;
    require(shape.size() == input->shape.size(), "the input '{}' has {} axes, so it cannot have the shape {}",
            input->name, input->shape.size(), text_of(shape));
    const StepSymbols symbols;
    const bool is_prompt = input == &decoder_.sequence();
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const Dim& size = input->shape[axis];
      if (size == symbols.batch && takes_batch) batch_.wish(shape[axis]);
      if (size == symbols.encoder) encoder_.wish(shape[axis]);
      if (is_prompt && axis == decoder_.tokens_axis()) prompt_.wish(shape[axis]);
    }
  }

  void take_value(const Decoder::Input* input, Tensor tensor) {
    if (input == nullptr) return;
    require(tensor.type() != DataType::kString, "the input '{}' takes {}, not text: give a tokenizer's ids",
            input->name, name_of(input->type));
    if (input->role == InputRole::kTokens) {
      check_ids(*input, tensor);
      if (tensor.rank() < 2) tensor = tensor.reshaped({1, tensor.size()});
      require(tensor.rank() == 2, "a prompt has one or two axes, and that for '{}' has {}", input->name, tensor.rank());
      prompt_.wish(tensor.dim(1));
      if (tensor.dim(0) != 1) batch_.wish(tensor.dim(0));
    } else if (tensor.size() != 1) {
      take_shape(input, tensor.shape(), tensor.rank() > 0 && tensor.dim(0) != 1);
    }
    plan_.given.emplace(input->name, std::move(tensor));
  }

  void check_ids(const Decoder::Input& input, const Tensor& ids) const {
    const auto limit = static_cast<double>(decoder_.vocabulary.value_or(INT32_MAX));
    for (const double id : ids.to_doubles()) {
      require(id >= 0 && id < limit && id == static_cast<int64_t>(id),
              "{} is no token of '{}', which takes whole numbers from 0 to {}", id, input.name, limit - 1);
    }
  }

  void settle_batch_and_encoder() {
    const std::optional<int64_t> fixed = decoder_.fixed_batch();
    plan_.sizes.batch = batch_.size().value_or(fixed.value_or(1));
    require(fixed.value_or(plan_.sizes.batch) == plan_.sizes.batch,
            "the model fixes its batch at {}, so it cannot be {}", fixed.value_or(0), plan_.sizes.batch);
    plan_.sizes.encoder = encoder_.size().value_or(kUsualEncoderLength);
    for (const std::string& name : decoder_.encoder_names)
      report_.dimensions.push_back({name, encoder_.size() ? "given" : "assumed", plan_.sizes.encoder});
    if (decoder_.encoder_names.empty() || encoder_.size()) return;
    report_.warnings.push_back({"assumed-dimension", fmt::format("assumed {}={}. Set it with --dim NAME=SIZE",
                                                                 decoder_.encoder_names.front(), plan_.sizes.encoder)});
  }

  // The usual lengths, as far as they fit into `room` positions.
  void choose_lengths(int64_t room) {
    const int64_t longest_given = std::max(prompt_.size().value_or(0), contexts_.empty() ? 0 : *contexts_.rbegin());
    plan_.steps =
        options_.tokens.value_or(std::clamp<int64_t>(std::min(room / 4, room - longest_given), 1, kUsualSteps));
    const int64_t longest = std::max<int64_t>(room - steps_run(), 1);
    plan_.prompt = prompt_.size().value_or(std::clamp<int64_t>(std::min(room / 2, longest), 1, kUsualPrompt));
    plan_.contexts.assign(contexts_.begin(), contexts_.end());
    if (contexts_.empty()) {
      plan_.contexts = {plan_.prompt};
      if (std::min(kUsualContext, longest) > plan_.prompt) plan_.contexts.push_back(std::min(kUsualContext, longest));
    }
    plan_.sizes.capacity = std::max(plan_.prompt, plan_.contexts.back()) + steps_run();
  }

  int64_t steps_run() const { return options_.estimate ? 1 : plan_.steps; }

  void settle_lengths(std::optional<int64_t> trained_length, const OperatorTable& operators) {
    require(options_.tokens.value_or(1) >= 1 && options_.tokens <= kMostSteps, "the tokens must be from 1 to {}",
            kMostSteps);
    for (const int64_t context : options_.contexts) contexts_.insert(*WishedSize("a context", context).size());
    choose_lengths(INT32_MAX);
    plan_.most_positions = most_positions(graph_, decoder_, plan_.sizes, plan_.sizes.capacity, operators);
    if (!plan_.most_positions && trained_length >= plan_.sizes.capacity) return;
    choose_lengths(std::min(plan_.most_positions.value_or(INT32_MAX), trained_length.value_or(INT32_MAX)));
    require(plan_.sizes.capacity <= plan_.most_positions.value_or(INT32_MAX),
            "the model has room for {}, and {} after {} would need {}: shorten --prompt, --context or --tokens",
            counted(plan_.most_positions.value_or(0), "position"), counted(steps_run(), "step"),
            counted(plan_.sizes.capacity - steps_run(), "token"), digits_text(plan_.sizes.capacity));
  }

  const std::shared_ptr<const Graph>& graph_;
  const Decoder& decoder_;
  const LlmOptions& options_;
  Report& report_;
  WishedSize batch_, prompt_, encoder_;
  std::set<int64_t> contexts_;
  std::vector<std::string> ignored_;
  GenerationPlan plan_;
};

}  // namespace

GenerationPlan plan_generation(const std::shared_ptr<const Graph>& graph, const Decoder& decoder,
                               const LlmOptions& options, std::optional<int64_t> trained_length,
                               const OperatorTable& operators, Report& report) {
  return GenerationPlanner(graph, decoder, options, report).plan(trained_length, operators);
}

}  // namespace onnxscope
