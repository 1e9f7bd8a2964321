#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "onnxscope/commands/compare.h"
#include "onnxscope/engines/engine.h"
#include "onnxscope/measure/workload.h"

namespace onnxscope {

// One candidate, before it has run.
struct Entrant {
  size_t model = 0;
  std::shared_ptr<const Engine> engine;
  int threads = 0;
  std::string label;
  std::optional<OnnxruntimeOptions> onnxruntime;  // in place of those that all have
};

enum class Profiles : bool { kSkipped, kWanted };

// The workload's costs, and the kernels that ran.
Report traced_report(Session& session, const Workload& workload, int64_t runs);

// Says who it is, and nothing yet of how it did.
Report::Candidate row_of(const Entrant& entrant, std::span<const ComparedModel> models, bool is_reference);

// One comparison, on one set of sizes: opens every entrant's session, checks the outputs, times them in turns and
// traces them. Adds their rows to the report, and its rounds and warnings. Throws where none can run.
void run_contest(Report& report, std::span<const ComparedModel> models, std::span<const Entrant> entrants,
                 const CompareOptions& options, Profiles profiles = Profiles::kWanted);

}  // namespace onnxscope
