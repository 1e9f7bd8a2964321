#include "onnxscope/base/error.h"

#include <cerrno>
#include <system_error>
#include <utility>

namespace onnxscope {

Error::Error(ErrorKind kind, std::string cause, int system_code)
    : kind_(kind), system_code_(system_code), cause_(std::move(cause)), message_(cause_) {}

Error& Error::in_file(std::string_view file) {
  if (file_.empty()) file_ = file;
  return compose();
}

Error& Error::at_offset(uint64_t offset) {
  if (!offset_) offset_ = offset;
  return compose();
}

Error& Error::at_node(std::string_view description) {
  if (node_.empty()) node_ = description;
  return compose();
}

Error& Error::at_tensor(std::string_view name) {
  if (tensor_.empty()) tensor_ = name;
  return compose();
}

Error& Error::compose() {
  message_.clear();
  if (!file_.empty()) message_ += fmt::format("{}: ", file_);
  if (offset_) message_ += fmt::format("byte {}: ", *offset_);
  if (!node_.empty()) message_ += fmt::format("{}: ", node_);
  if (!tensor_.empty()) message_ += fmt::format("tensor '{}': ", tensor_);
  message_ += cause_;
  return *this;
}

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

void fail_system(std::string_view action, std::string_view file) {
  const int code = errno;
  Error error(ErrorKind::kSystem, fmt::format("cannot {}: {}", action, std::generic_category().message(code)), code);
  error.in_file(file);
  throw Error(error);
}

}  // namespace onnxscope
