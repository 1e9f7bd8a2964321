#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnxscope/engines/engine.h"

namespace onnxscope {

// What the user said of where engines are to be found, and how they are to run.
struct EngineWishes {
  OnnxruntimeOptions onnxruntime;  // any of these but `python`, which serves OpenVINO too, asks for that engine
  Path default_python;
  std::optional<double> timeout_s;
  std::map<std::string, std::string> engine_options;  // OpenVINO's properties and its DEVICE; they ask for that engine
};

using Engines = std::vector<std::shared_ptr<const Engine>>;

// In the order of `names`. Without any, the engine that the wishes ask for, or else onnxruntime or the built-in one;
// for "any", all that are installed. Throws for an unknown name, for an engine that was asked for and is missing, and
// for options that none of the engines takes.
Engines choose_engines(std::span<const std::string> names, const EngineWishes& wishes);

}  // namespace onnxscope
