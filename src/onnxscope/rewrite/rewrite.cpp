#include "onnxscope/rewrite/rewrite.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "onnxscope/base/text.h"
#include "onnxscope/rewrite/boundary.h"
#include "onnxscope/rewrite/certainties.h"
#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/writer.h"

// A sweep runs each pass over the model once. Sweeps go on until every pass in a row has found nothing, and then the
// model is inferred anew, which may tell more. The work is done when fresh facts lead to no edit: a second rewrite
// would start from just those facts. Most models take two inferences and three sweeps.
namespace onnxscope {
namespace {

// Every edit leaves less to do, so these only bound the time that a contrived model can take.
constexpr int kMostInferences = 16, kMostSweeps = 32;

struct Pass {
  std::string_view name;
  int64_t (*run)(Editor&);
  bool by_default = true;
};

// Patterns are formed before scales are folded away from them, and weights are merged only once they are final.
constexpr std::array<Pass, 20> kPasses = {{
    {"freeze-initializers", freeze_initializers},
    {"remove-dead", remove_dead},
    {"resolve-branches", resolve_branches},
    {"remove-no-ops", remove_no_ops},
    {"fold-shapes", fold_shapes},
    {"fold-constants", fold_constants},
    {"merge-casts", merge_casts},
    {"merge-transposes", merge_transposes},
    {"merge-reshapes", merge_reshapes},
    {"merge-slices", merge_slices},
    {"form-normalizations", form_normalizations},
    {"form-activations", form_activations},
    {"form-attention", form_attention},
    {"fold-pads", fold_pads},
    {"fold-scales", fold_scales},
    {"form-gemm", form_gemm},
    {.name = "unsign-activations", .run = unsign_activations, .by_default = false},
    {.name = "flush-denormals", .run = flush_denormals, .by_default = false},
    {"merge-weights", merge_weights},
    {"merge-nodes", merge_nodes},
}};

std::vector<Pass> chosen_passes(const RewriteOptions& options) {
  std::vector<std::string> all(kPasses.size());
  std::ranges::transform(kPasses, all.begin(), &Pass::name);
  const std::vector<std::string> wanted = options.passes ? *options.passes : pass_names();
  for (const auto* names : {&wanted, &options.skip}) {
    for (const std::string& name : *names) {
      if (std::ranges::count(all, name) == 0)
        fail("there is no pass '{}'. The passes are: {}", name, list_of(all, all.size()));
    }
  }
  std::vector<Pass> passes;
  std::ranges::copy_if(kPasses, std::back_inserter(passes), [&](const Pass& pass) {
    return std::ranges::count(wanted, pass.name) > 0 && std::ranges::count(options.skip, pass.name) == 0;
  });
  return passes;
}

class Rewriting {
 public:
  Rewriting(std::shared_ptr<const ModelProto> model, const RewriteOptions& options)
      : options_(options),
        passes_(chosen_passes(options)),
        inlined_functions_(options.inlined_functions.begin(), options.inlined_functions.end()),
        editor_(std::move(model), [&](const FunctionProto& function) { return inlines(function); }) {}

  Rewritten run() && {
    take_steps();
    run_passes();
    if (fixes_sizes() && !contradictions_.empty()) refuse(contradictions_.front());
    WrittenModel written = write_model(editor_, Detail::kWhole);
    std::erase_if(counts_, [](const Rewritten::PassCount& row) { return row.count == 0; });
    return {std::move(written.model), std::move(counts_), std::move(written.origins), std::move(warnings_)};
  }

 private:
  bool inlines(const FunctionProto& function) const {
    return options_.inline_functions || inlined_functions_.contains({function.domain, function.name});
  }

  bool fixes_sizes() const { return !options_.dims.empty() || !options_.shapes.empty(); }

  [[noreturn]] void refuse(const Contradiction& contradiction) const {
    const char* advice = editor_.functions().empty() ? "" : ". A function loses such a branch only if it is inlined";
    fail("{}{}", contradiction.message, advice);
  }

  void take_steps() {
    if (options_.inline_functions || !inlined_functions_.empty()) {
      const auto may_go = [&](const FunctionProto& function) { return inlines(function); };
      counts_.push_back({"inline", remove_uncalled_functions(editor_, may_go)});
    }
    if (fixes_sizes()) counts_.push_back({"fix-sizes", fix_sizes(editor_, options_)});
    if (!options_.inputs.empty() || !options_.outputs.empty()) {
      learn();
      counts_.push_back({"cut", cut(editor_, options_.inputs, options_.outputs)});
    }
    if (!options_.expose.empty()) {
      learn();
      counts_.push_back({"expose", expose(editor_, options_.expose)});
    }
  }

  void run_passes() {
    const size_t dropped = counts_.size(), first = dropped + 1;
    counts_.push_back({"drop-branches"});
    for (const Pass& pass : passes_) counts_.push_back({std::string(pass.name)});
    // It needs no facts, and most would be missing without it.
    if (!passes_.empty() && passes_[0].run == freeze_initializers) counts_[first].count = freeze_initializers(editor_);
    for (int inference = 0; inference < kMostInferences && learn(); ++inference) {
      if (fixes_sizes()) counts_[dropped].count += drop_branches(editor_, contradictions_, warnings_);
      for (size_t turn = 0, idle = 0; idle < passes_.size() && turn < kMostSweeps * passes_.size(); ++turn) {
        const int64_t before = editor_.edits();
        counts_[first + turn % passes_.size()].count += passes_[turn % passes_.size()].run(editor_);
        idle = editor_.edits() == before ? idle + 1 : 0;
      }
    }
    learn();
  }

  // False where the facts are fresh already.
  bool learn() {
    if (std::exchange(learned_at_, editor_.edits()) == editor_.edits()) return false;
    if (editor_.edits() > 0) {
      const WrittenModel written = write_model(editor_, Detail::kForInference);
      contradictions_ = learn_certainties(editor_, written.model, written.graphs);
    } else {
      std::vector<const GraphProto*> graphs;
      for (const Scope& scope : editor_.original_graph().scopes()) graphs.push_back(scope.proto);
      contradictions_ = learn_certainties(editor_, editor_.original(), graphs);
    }
    return true;
  }

  const RewriteOptions& options_;
  std::vector<Pass> passes_;
  std::set<std::pair<std::string, std::string>> inlined_functions_;
  Editor editor_;
  std::vector<Rewritten::PassCount> counts_;
  std::vector<Warning> warnings_;
  std::vector<Contradiction> contradictions_;  // as last learned
  int64_t learned_at_ = -1;                    // in edits
};

}  // namespace

Rewritten rewrite(std::shared_ptr<const ModelProto> model, const RewriteOptions& options) {
  return Rewriting(std::move(model), options).run();
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (pass.by_default) names.emplace_back(pass.name);
  }
  return names;
}

std::shared_ptr<ModelProto> cut_model(std::shared_ptr<const ModelProto> model, std::vector<std::string> inputs,
                                      std::vector<std::string> outputs) {
  const std::vector<std::string> none;
  return rewrite(std::move(model), {.passes = none, .inputs = std::move(inputs), .outputs = std::move(outputs)}).model;
}

std::shared_ptr<ModelProto> expose_tensors(std::shared_ptr<const ModelProto> model, std::vector<std::string> names) {
  const std::vector<std::string> none;
  return rewrite(std::move(model), {.passes = none, .expose = std::move(names)}).model;
}

}  // namespace onnxscope
