#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/measure/samples.h"
#include "onnxscope/measure/workload.h"

namespace onnxscope {

// Gives several models the same inputs. Those of the first, real or made up, pass to the others by name, or by position
// where the names differ, and are converted to each model's types. A size that any of the models fixes holds for all.
class CommonInputs {
 public:
  struct Model {
    std::shared_ptr<const Graph> graph;
    const OperatorTable* operators;
  };

  // `data` must outlive it. Throws where the first model does not take the options, or any of the samples.
  CommonInputs(std::vector<Model> models, InputOptions given, std::span<const InputSample> data);

  // At least one: without data, it is made up.
  size_t samples() const { return of_first_.size(); }

  // These throw where the model cannot take the inputs. A workload is for the first sample.
  const Workload& workload(size_t model);
  NamedValues values(size_t model, size_t sample);
  bool overrides_initializers(size_t model);  // in any sample

  const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  InputOptions given_to(size_t model) const;
  InputOptions options_for(size_t model, size_t sample);
  void pass_on(NamedValues of_first, const Graph& graph, InputOptions& options);
  NamedValues values_for(size_t model, const InputOptions& options) const;
  void adopt_fixed_sizes();
  void warn(const Warning& warning);

  std::vector<Model> models_;
  InputOptions given_;
  std::span<const InputSample> data_;
  std::vector<NamedValues> of_first_;  // by sample
  std::map<size_t, Workload> workloads_;
  std::vector<Warning> warnings_;
};

// For each of `wanted`, its counterpart among `offered`: the same name, or, where each list has as many names that the
// other lacks, the one in the same place among those. Empty where there is none.
std::vector<std::string> counterparts_among(std::span<const std::string> offered, std::span<const std::string> wanted);

std::vector<std::string> names_of(const Graph& graph, std::span<const ValueId> values);

}  // namespace onnxscope
