#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/advice/tuning/bench.h"
#include "onnxscope/commands/tuning/judge.h"
#include "onnxscope/commands/tuning/workshop.h"

namespace onnxscope {

// The bench on which candidates really run. At most three have a session at any time.
class EngineBench final : public Bench {
 public:
  struct Entry : Trial {
    const Workshop::Product* product = nullptr;  // null where it could not be made
    SessionSettings settings;
    std::string code;
    std::unique_ptr<Session> session;
  };

  // Runs and profiles the original. Throws where that cannot run.
  EngineBench(const ComparedModel& model, std::shared_ptr<const Engine> engine, const EngineWishes& wishes,
              const TuneOptions& options);

  Trial& original() override { return entries_.front(); }
  double allowed_error() const override { return judge_->allowed_error(); }
  Trial& enter(const Recipe& recipe) override;
  bool outruns(Trial& challenger, Trial& rival) override;
  std::vector<LayerCost> layer_costs(const Trial& trial) override;

  const std::deque<Entry>& entries() const { return entries_; }
  const Workload& workload() { return inputs_.workload(0); }
  const Report& profile() const { return profile_; }
  const Judge& judge() const { return *judge_; }
  const Report::Comparison& rounds() const { return rounds_; }
  std::vector<Warning> warnings() const;

  void close_sessions(std::initializer_list<const Trial*> spared = {});

 private:
  void announce(std::string_view step) const;
  void open(Entry& entry);
  void attempt(Entry& entry, FunctionRef<void()> step);
  void describe(Entry& entry);
  void profile_original(double run_us);
  std::string label_of(const Recipe& recipe) const;

  const ComparedModel& model_;
  const TuneOptions& options_;
  CommonInputs inputs_;
  Workshop workshop_;
  std::deque<Entry> entries_;
  std::optional<Judge> judge_;
  std::optional<double> timeout_s_;  // for any but the original
  Report profile_;
  Report::Comparison rounds_;
  std::vector<Warning> warnings_;
};

// What code calls a changed model that is not saved.
inline constexpr std::string_view kUnsavedModel = "tuned.onnx";

}  // namespace onnxscope
