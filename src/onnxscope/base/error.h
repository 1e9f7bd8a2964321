#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

namespace onnxscope {

enum class ErrorKind {
  kBadInput,     // a file, model or argument is wrong
  kUnsupported,  // valid, but not something that onnxscope does
  kLimit,        // past one of the limits in limits.h
  kSystem,       // the operating system refused
  kEngine,       // the engine that ran the model failed
  kInterrupted,  // the user pressed Ctrl-C
};

// The library's one exception. Callers add the place as it travels up, as naming_file does.
// The innermost place of each sort wins.
class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string cause, int system_code = 0);

  Error& in_file(std::string_view file);
  Error& at_offset(uint64_t offset);
  Error& at_node(std::string_view description);
  Error& at_tensor(std::string_view name);

  ErrorKind kind() const { return kind_; }
  int system_code() const { return system_code_; }  // errno, for kSystem
  const std::string& cause() const { return cause_; }
  const std::string& file() const { return file_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  Error& compose();

  ErrorKind kind_;
  int system_code_;
  std::string cause_, file_, node_, tensor_, message_;
  std::optional<uint64_t> offset_;
};

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);

// Throws for the current errno, as "FILE: cannot ACTION: reason".
[[noreturn]] void fail_system(std::string_view action, std::string_view file = {});

// Older releases of fmt have only the conversion, and newer ones deprecate it.
template <class Format>
fmt::string_view format_text(const Format& format) {
  if constexpr (requires { format.get(); }) {
    return format.get();
  } else {
    return format;
  }
}

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw_error(kind, format_text(format), fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw_error(ErrorKind::kBadInput, format_text(format), fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<const Args&...> format, const Args&... arguments) {
  throw_error(ErrorKind::kUnsupported, format_text(format), fmt::make_format_args(arguments...));
}

// The arguments are evaluated either way: where they are dear, write `if (...) fail(...)`.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    throw_error(ErrorKind::kBadInput, format_text(format), fmt::make_format_args(arguments...));
  }
}

}  // namespace onnxscope
