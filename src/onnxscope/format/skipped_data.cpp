#include "onnxscope/format/skipped_data.h"

#include <algorithm>
#include <string_view>
#include <vector>

namespace onnxscope {
namespace {
constexpr std::string_view kSkipMark = "onnxscope.skipped_data";
}

void skip_data(TensorProto& tensor) {
  tensor.reset(tensor.raw_data);
  tensor.float_data = {};
  tensor.double_data = {};
  if (has_skip_mark(tensor)) return;
  StringStringEntryProto& mark = tensor.metadata_props.add();
  mark.key = kSkipMark;
  mark.value = "loaded with skip_raw_data";
}

bool has_skip_mark(const TensorProto& tensor) {
  return std::ranges::any_of(tensor.metadata_props, [](const auto& entry) { return entry.key == kSkipMark; });
}

void remove_skip_mark(TensorProto& tensor) {
  std::erase_if(tensor.metadata_props.pointers, [](const MessagePtr& entry) {
    return static_cast<const StringStringEntryProto&>(*entry).key == kSkipMark;
  });
}

bool data_was_skipped(const TensorProto& tensor) {
  return has_skip_mark(tensor) && tensor.raw_data.empty() && tensor.float_data.empty() && tensor.double_data.empty() &&
         tensor.int32_data.empty() && tensor.int64_data.empty() && tensor.uint64_data.empty() &&
         std::ranges::count(tensor.dims, 0) == 0;
}

}  // namespace onnxscope
