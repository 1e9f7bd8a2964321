#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/engines/engine.h"

namespace onnxscope {

// What the user said of where engines are to be found, and how they are to run.
struct EngineWishes {
  OnnxruntimeOptions onnxruntime;  // giving any of these asks for that engine
  Path default_python;
  std::optional<double> timeout_s;
};

using Engines = std::vector<std::shared_ptr<const Engine>>;

// In the order of `names`. Without any, the first engine that is installed; for "any", all that are. Throws for an
// unknown name, for an engine that was asked for and is missing, and for options that none of the engines takes.
Engines choose_engines(std::span<const std::string> names, const EngineWishes& wishes);

}  // namespace onnxscope
