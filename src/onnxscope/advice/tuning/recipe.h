#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "onnxscope/engines/engine.h"
#include "onnxscope/engines/onnxruntime/tools.h"
#include "onnxscope/rewrite/rewrite.h"

namespace onnxscope {

// One thing that may make a model faster.
struct Remedy {
  // In the order in which they are applied. A recipe has one remedy of each stage, but any number of the last.
  enum class Stage : uint8_t { kFloat32, kFusion, kRewrite, kSignedness, kDenormals, kQuantization, kThreads, kTweak };

  struct ToFloat32 {};
  struct FuseTransformer {};
  struct Threads {
    int count = 0;
  };

  std::string name, effect;
  Stage stage = Stage::kTweak;
  std::variant<ToFloat32, FuseTransformer, RewriteOptions, Quantization, Threads, const Tweak*> action;
  std::vector<std::string> includes;  // remedies whose work it does too
  std::string label = name;           // tells it from its variants

  bool changes_model() const { return stage < Stage::kThreads; }
  bool suits(const Engine& engine) const;
};

// A way to run a model: the remedies to apply, and the engine.
struct Recipe {
  std::shared_ptr<const Engine> engine;
  std::vector<Remedy> remedies;  // by stage

  // In place of those that it excludes or includes.
  Recipe with(const Remedy& remedy) const;
  Recipe without(std::string_view name) const;

  std::span<const Remedy> of_model() const;
  const Remedy* at(Remedy::Stage stage) const;
  SessionSettings applied_to(SessionSettings settings) const;
};

}  // namespace onnxscope
