#include "onnxscope/advice/tuning/catalogue.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <tuple>
#include <utility>

#include "onnxscope/base/units.h"

namespace onnxscope {
namespace {

using Stage = Remedy::Stage;
using Kinds = std::initializer_list<std::string_view>;

constexpr double kWorthQuantizing = 0.2;  // of the time

class Catalogue {
 public:
  Catalogue(const Report& profile, const Analysis& analysis, const Leeway& leeway)
      : profile_(profile), analysis_(analysis), leeway_(leeway) {
    for (const Report::Kernel& kernel : profile.kernels) total_us_ += kernel.median_us;
  }

  std::vector<Remedy> remedies() && {
    add_rewrites();
    add_tweaks();
    add_threads();
    if (leeway_.may_change_results && on_cpu()) add_other_precisions();
    std::ranges::stable_sort(entries_, std::greater(), &Entry::promise);
    std::vector<Remedy> ordered;
    ordered.reserve(entries_.size());
    for (Entry& entry : entries_) ordered.push_back(std::move(entry.remedy));
    return ordered;
  }

 private:
  struct Entry {
    Remedy remedy;
    double promise;  // the share of the time that it might save
  };

  void add(Remedy remedy, double promise) { entries_.push_back({std::move(remedy), promise}); }

  bool on_cpu() const { return !profile_.engine || profile_.engine->device != DeviceKind::kGpu; }

  // A finding without a figure still counts for something.
  double found(Kinds kinds) const {
    constexpr double kLeast = 0.03;
    double share = 0;
    for (const Report::Finding& finding : profile_.findings) {
      if (std::ranges::count(kinds, finding.kind) > 0)
        share += std::max(finding.saving_us.value_or(0) / std::max(total_us_, 1.0), kLeast);
    }
    return share;
  }

  bool has_node(FunctionRef<bool(const Node&)> is_wanted) const {
    return std::ranges::any_of(analysis_.graph->nodes(), is_wanted);
  }

  bool has_operator(std::string_view op_type) const {
    return has_node([&](const Node& node) { return node.is(op_type); });
  }

  // Of kernels that do a node of these types with float weights. Without a profile, any might take all of the time.
  double share_with_weights(Kinds op_types) const {
    const auto counts = [&](const Node& node) {
      if (std::ranges::count(op_types, node.op_type) == 0 || !node.has_input(1)) return false;
      const NodeId producer = analysis_.graph->value(node.inputs[1]).producer;
      return analysis_.origins[node.inputs[1]] <= Origin::kConstant &&
             is_floating(analysis_.fact(node.inputs[1]).type) &&
             (producer == kAbsent || !analysis_.graph->node(producer).is("DequantizeLinear"));
    };
    if (total_us_ <= 0) return has_node(counts) ? 1 : 0;
    double time_us = 0;
    for (const Report::Kernel& kernel : profile_.kernels) {
      const auto is_one = [&](int64_t id) { return counts(analysis_.graph->node(static_cast<NodeId>(id))); };
      time_us += std::ranges::any_of(kernel.nodes, is_one) ? kernel.median_us : 0;
    }
    return time_us / total_us_;
  }

  // Then a product waits for memory, and smaller weights are what helps.
  bool reads_weights_for_few_rows() const {
    constexpr int64_t kFewRows = 32;
    return !profile_.totals || profile_.totals->macs.value_or(0) <= kFewRows * profile_.totals->params;
  }

  void add_rewrites() {
    constexpr double kAnyModel = 0.02;
    const auto only = [](const char* pass) { return RewriteOptions{.passes = std::vector<std::string>{pass}}; };
    RewriteOptions all{.inline_functions = true};
    if (leeway_.settings.override_initializers) all.skip = {"freeze-initializers"};
    const double listed = found({"initializers-as-inputs"});
    const double simplified = kAnyModel + listed + found({"unfused-layer-norm", "unfused-gelu", "expanded-operator"});
    add({"rewrite", "simplifies the model", Stage::kRewrite, all}, simplified);
    if (listed > 0 && all.skip.empty()) {
      add({"freeze-initializers", "takes the initializers out of the inputs", Stage::kRewrite,
           only("freeze-initializers")},
          kAnyModel / 2);
    }
    if (!leeway_.dims.empty() || !leeway_.shapes.empty()) {
      std::tie(all.dims, all.shapes) = std::tie(leeway_.dims, leeway_.shapes);
      // After plain rewriting, so that sizes are fixed only where that itself pays.
      add({"fix-sizes", "fixes the given sizes, and simplifies the model", Stage::kRewrite, all}, simplified);
    }
    if (const double unfused = found({"unfused-attention", "unfused-layer-norm", "unfused-gelu"}); unfused > 0) {
      add({"fuse-transformer", "fuses operators with onnxruntime's transformer optimiser", Stage::kFusion,
           Remedy::FuseTransformer()},
          on_cpu() ? kAnyModel / 2 : unfused);
    }
    if (!on_cpu()) return;
    if (has_operator("QuantizeLinear")) {
      add({"unsign-activations", "stores quantised activations as uint8", Stage::kSignedness,
           only("unsign-activations")},
          found({"quantized-in-float"}));
    }
    add({"flush-denormals", "sets denormal weights to zero", Stage::kDenormals, only("flush-denormals")},
        found({"denormal-weights"}) + kAnyModel / 2);
  }

  bool is_worth_a_try(const Tweak& tweak) const {
    switch (tweak.worth) {
      case Tweak::Worth::kOnceFound: return found({tweak.answers}) > 0;
      case Tweak::Worth::kWithThreads: return profile_.engine && profile_.engine->threads > 1;
      case Tweak::Worth::kWhereQuantized: return has_operator("DequantizeLinear");
      default: return true;
    }
  }

  // One that is no sure cure counts for less than an edit that answers the same finding.
  void add_tweaks() {
    for (const std::shared_ptr<const Engine>& engine : on_cpu() ? leeway_.engines : Engines()) {
      for (const Tweak& tweak : engine->habits().tweaks) {
        if (SessionSettings settings = leeway_.settings; is_worth_a_try(tweak) && tweak.apply(settings))
          add({std::string(tweak.name), std::string(tweak.effect), Stage::kTweak, &tweak}, found({tweak.answers}) / 10);
      }
    }
  }

  void add_threads() {
    for (const int count : leeway_.thread_counts) {
      add({fmt::format("threads={}", count), "runs on " + counted(count, "thread"), Stage::kThreads,
           Remedy::Threads{count}},
          found({"too-many-threads", "single-threaded", "uneven-threads"}) / 10);
    }
  }

  void add_other_precisions() {
    const auto makes_float16 = [&](const Node& node) {
      return node.has_output(0) && analysis_.fact(node.outputs[0]).type == DataType::kFloat16;
    };
    if (has_node(makes_float16)) {
      add({"float32", "computes in float32 what was float16", Stage::kFloat32, Remedy::ToFloat32()},
          0.5 + found({"float16-emulated"}));
    }
    if (leeway_.settings.override_initializers) return;
    const auto add_quantizer = [&](const char* name, const char* effect, Quantization::Kind kind, double promise) {
      add({name, effect, Stage::kQuantization, Quantization{kind}, {"rewrite", "freeze-initializers", "float32"}},
          promise);
    };
    const double matrices = share_with_weights({"MatMul", "Gemm"}), convolutions = share_with_weights({"Conv"});
    const double dynamic = matrices + share_with_weights({"Attention", "LSTM"});
    if (dynamic >= kWorthQuantizing) {
      add_quantizer("int8-dynamic", "quantises matrix products to 8 bits, with ranges found in each run",
                    Quantization::Kind::kDynamic, dynamic / 2);
    }
    if (leeway_.can_calibrate && convolutions + matrices >= kWorthQuantizing) {
      add_quantizer("int8-static", "quantises products to 8 bits, with ranges from the data",
                    Quantization::Kind::kStatic, convolutions / 2 + matrices / 10);
    }
    if (matrices >= kWorthQuantizing && reads_weights_for_few_rows()) {
      add_quantizer("int4-weights", "stores the weights of matrix products in 4 bits", Quantization::Kind::kFourBit,
                    matrices / 4);
    }
  }

  const Report& profile_;
  const Analysis& analysis_;
  const Leeway& leeway_;
  double total_us_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace

std::vector<Remedy> remedies_for(const Report& profile, const Analysis& analysis, const Leeway& leeway) {
  return Catalogue(profile, analysis, leeway).remedies();
}

}  // namespace onnxscope
