#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "onnxscope/base/function_ref.h"

namespace onnxscope {

// Writes one JSON object. Each of its members has a line of its own, and so has each object in a list that is a member.
class JsonWriter {
 public:
  enum class Layout { kCompact, kEveryMemberOnItsLine };  // the second goes on like that at any depth

  JsonWriter() = default;
  explicit JsonWriter(Layout layout) : layout_(layout) {}

  // What is written next is this member's value.
  JsonWriter& key(std::string_view name);

  void object(FunctionRef<void()> write_members);
  void list(FunctionRef<void()> write_items);

  void value(std::nullopt_t);
  void value(std::string_view text);
  void value(const char* text) { value(std::string_view(text)); }
  void value(bool flag);
  void value(int64_t number);
  void value(int number) { value(int64_t{number}); }
  void value(double number);  // null unless it is finite

  template <class T>
  void value(const std::optional<T>& item) {
    item ? value(*item) : value(std::nullopt);
  }

  template <class... Choices>
  void value(const std::variant<Choices...>& item) {
    std::visit([&](const auto& choice) { value(choice); }, item);
  }

  template <class T>
  void value(const std::vector<T>& items) {
    list([&] {
      for (const T& item : items) value(item);
    });
  }

  template <class T>
  void member(std::string_view name, const T& item) {
    key(name).value(item);
  }

  // 1 among the outermost object's members.
  int depth() const { return depth_; }

  std::string finish() && { return std::move(out_ += "\n}\n"); }

 private:
  void separate(bool on_new_line = false);
  void enclose(char opening, FunctionRef<void()> write, char closing);

  std::string out_ = "{";
  Layout layout_ = Layout::kCompact;
  int depth_ = 1;
  bool after_key_ = false;
};

// `text` as a JSON string, with its quotes. A byte that is not UTF-8 is read as Latin-1.
void append_json_string(std::string& out, std::string_view text);

}  // namespace onnxscope
