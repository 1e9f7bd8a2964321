#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/graph/graph.h"

namespace onnxscope {

// What a model asks for that the runtime cannot do, gathered so that the user learns all of it at once.
class Refusals {
 public:
  void add(const Node& node, std::string_view reason);
  bool empty() const { return entries_.empty(); }
  void throw_if_any() const;

 private:
  struct Entry {
    std::string what;
    std::string first_node;
    int64_t nodes = 0;
  };

  std::vector<Entry> entries_;
};

}  // namespace onnxscope
