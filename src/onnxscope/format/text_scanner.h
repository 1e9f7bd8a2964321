#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "onnxscope/base/error.h"

namespace onnxscope {

bool is_identifier(std::string_view text);

// The tokens of ONNX's text syntax. Every method first skips white space and comments.
class TextScanner {
 public:
  explicit TextScanner(std::string_view text);

  bool at_end();
  char peek();  // 0 at the end
  bool accept(char symbol);
  void expect(std::string_view symbols);

  std::string_view peek_identifier();  // empty where there is none
  char peek_after_identifier();
  std::string_view identifier(std::string_view expected);

  // An identifier, or any text in quotes.
  bool at_name();
  std::string name(std::string_view expected);
  std::string quoted();

  std::string_view peek_number();  // empty where there is none
  bool at_integer();
  template <class T>  // int32_t, int64_t, uint64_t, float or double
  T number();

  // These throw, giving the line and column of the next token.
  [[noreturn]] void reject(std::string_view cause, ErrorKind kind = ErrorKind::kBadInput);
  [[noreturn]] void reject_token(std::string_view expected);

  // For tokens that another format spells in its own way.
  std::string_view rest();
  void skip(size_t bytes) { position_ += bytes; }

 private:
  std::string_view text_;
  size_t position_ = 0;
};

}  // namespace onnxscope
