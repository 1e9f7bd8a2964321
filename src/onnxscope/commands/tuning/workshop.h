#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "onnxscope/advice/tuning/recipe.h"
#include "onnxscope/base/error.h"

namespace onnxscope {

// Applies remedies to a model, and remembers what came of each series of them.
class Workshop {
 public:
  struct Product {
    std::shared_ptr<const Graph> graph;  // the very same as before, where a remedy changed nothing
    std::vector<std::string> steps;      // the passes and tools that changed something
    std::shared_ptr<const Graph> before_quantizing;
  };

  Workshop(std::shared_ptr<const Graph> original, EngineWishes wishes);

  // Throws why a remedy failed, again each time. `calibration` must always be the same.
  const Product& make(std::span<const Remedy> remedies, std::span<const NamedValues> calibration);

 private:
  Product apply(const Remedy& remedy, Product product, std::span<const NamedValues> calibration);

  Product original_;
  ModelTools tools_;
  std::map<std::pair<const Graph*, std::string>, std::variant<Product, Error>> made_;  // by source and remedy
};

}  // namespace onnxscope
