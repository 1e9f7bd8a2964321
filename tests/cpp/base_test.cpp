#include <gmock/gmock.h>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/checked.h"

namespace onnxscope {
namespace {

TEST(Error, NamesTheInnermostPlace) {
  Error error(ErrorKind::kBadInput, "too short");
  error.at_tensor("w").at_tensor("outer").in_file("m.onnx");
  EXPECT_STREQ(error.what(), "m.onnx: tensor 'w': too short");
}

TEST(Checked, RefusesOverflowAndNegativeDimensions) {
  EXPECT_EQ(checked_product(std::vector<int64_t>{2, 3, 4}), 24);
  EXPECT_THROW(checked_product(std::vector<int64_t>{int64_t{1} << 40, int64_t{1} << 40}), Error);
  EXPECT_THROW(checked_product(std::vector<int64_t>{2, -1}), Error);
}

TEST(Bytes, SliceOutlivesItsSourceAndStaysInside) {
  const Bytes slice = Bytes::from_string("a string too long to be stored inline").slice(2, 6);
  EXPECT_EQ(slice.text(), "string");
  EXPECT_THROW(slice.slice(4, 3), Error);
  EXPECT_THROW(slice.slice(SIZE_MAX, 2), Error);
}

}  // namespace
}  // namespace onnxscope
