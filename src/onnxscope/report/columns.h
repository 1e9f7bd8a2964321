#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

// One field of every row, laid out as Arrow has it.
struct ArrowColumn {
  enum class Type { kBoolean, kInteger, kReal, kText, kList, kStruct };

  std::string name;
  Type type = Type::kStruct;
  int64_t length = 0, nulls = 0;
  std::string validity;             // a bit for each row
  std::string values;               // bits, numbers or characters
  std::vector<int64_t> offsets{0};  // into the characters, or into a list's items
  std::vector<ArrowColumn> children;
};

// A struct with a child for each field of the list's items.
ArrowColumn columns_of(const Report& report, std::string_view list);

}  // namespace onnxscope
