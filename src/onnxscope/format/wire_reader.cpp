#include "onnxscope/format/wire_reader.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/format/reflection.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/format/wire.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

constexpr int64_t kMessagesPerTask = 4096;

struct WireSource {
  const Bytes& bytes;
  std::atomic<int64_t> listed_messages = 0;
};

// Reads the fields of one message.
class WireReader {
 public:
  WireReader(WireSource& source, std::string_view encoded, Message& message, int depth)
      : source_(source),
        at_(encoded.data()),
        end_(at_ + encoded.size()),
        start_(at_),
        message_(message),
        depth_(depth) {}

  void read_fields() {
    check_depth(depth_);
    const Schema& schema = schema_of(message_.kind());
    while (at_ != end_) {
      start_ = at_;
      tag_ = read_tag();
      field_ = schema.find(tag_ >> kWireTypeBits);
      const char* value = at_;
      if (field_ != nullptr && field_->visit(message_, [this](auto& member) { return read(member); })) {
        if (field_->in_oneof) clear_alternatives(message_, *field_);
      } else {
        at_ = value;
        skip_value(tag_, depth_);
        message_.unknown_fields.insert(message_.unknown_fields.end(), start_, at_);
      }
    }
  }

 private:
  static WireType wire_type_of(uint64_t tag) { return static_cast<WireType>(tag % (1 << kWireTypeBits)); }
  bool is_delimited() const { return wire_type_of(tag_) == WireType::kLength; }

  [[noreturn]] void reject(const std::string& cause, ErrorKind kind = ErrorKind::kBadInput) const {
    throw Error(Error(kind, cause).at_offset(start_ - source_.bytes.text().data()));
  }

  [[noreturn]] void reject_overrun(uint64_t needed) const {
    reject(fmt::format("the data is {}: {}{}{} needs {} more bytes, and {} are left",
                       depth_ == 1 ? "cut short" : "corrupt", schema_of(message_.kind()).name,
                       field_ != nullptr ? "." : "", field_ != nullptr ? field_->name : "", needed, end_ - at_));
  }

  void check_depth(int depth) const {
    if (depth <= limits::kMessageDepth) return;
    reject(fmt::format("messages are nested more than {} deep", limits::kMessageDepth), ErrorKind::kLimit);
  }

  uint64_t read_varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      if (at_ == end_) reject_overrun(1);
      const auto byte = static_cast<uint8_t>(*at_++);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    reject("the data is corrupt: a number is longer than ten bytes");
  }

  uint64_t read_tag() {
    const uint64_t tag = read_varint();
    if (tag >> kWireTypeBits == 0 || tag > UINT32_MAX) reject("the data is corrupt: a field has no valid number");
    return tag;
  }

  std::string_view take(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - at_)) reject_overrun(size);
    at_ += size;
    return {at_ - size, size};
  }

  std::string_view take_delimited() { return take(read_varint()); }
  Bytes view_of(std::string_view part) const { return {source_.bytes.owner(), part.data(), part.size()}; }

  void skip_value(uint64_t tag, int depth) {
    switch (wire_type_of(tag)) {
      case WireType::kVarint: read_varint(); break;
      case WireType::kFixed64: take(8); break;
      case WireType::kLength: take_delimited(); break;
      case WireType::kFixed32: take(4); break;
      case WireType::kStartGroup:
        check_depth(depth + 1);
        for (uint64_t inner = read_tag(); inner != tag + 1; inner = read_tag()) skip_value(inner, depth + 1);
        break;
      default: reject("the data is corrupt: a field has no valid wire type");
    }
  }

  template <Number T>
  T read_number() {
    if constexpr (std::is_floating_point_v<T>) {
      T value;
      std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
      return value;
    } else {
      return static_cast<T>(read_varint());
    }
  }

  // Each `read` declines what does not fit its member, which is then kept as an unknown field.

  template <Number T>
  bool read(T& member) {
    if (wire_type_of(tag_) != kWireTypeOf<T>) return false;
    const T value = read_number<T>();
    if constexpr (std::is_enum_v<T>) {
      if (static_cast<uint32_t>(value) >= enum_names(value).size()) return false;
    }
    message_.set(member, value);
    return true;
  }

  bool read(std::string& member) {
    if (is_delimited()) message_.set(member, std::string(take_delimited()));
    return is_delimited();
  }

  bool read(Bytes& member) {
    if (is_delimited()) message_.set(member, view_of(take_delimited()));
    return is_delimited();
  }

  bool read(std::vector<std::string>& list) {
    if (is_delimited()) list.emplace_back(take_delimited());
    return is_delimited();
  }

  template <Number T>
  bool read(std::vector<T>& list) {
    if (wire_type_of(tag_) == kWireTypeOf<T>) {
      list.push_back(read_number<T>());
      return true;
    }
    if (!is_delimited()) return false;
    WireReader packed(source_, take_delimited(), message_, depth_ + 1);
    packed.field_ = field_;
    while (packed.at_ != packed.end_) list.push_back(packed.read_number<T>());
    return true;
  }

  template <class T>
  bool read(PackedList<T>& list) {
    if (!list.empty() || !is_delimited()) return read(list.edit());
    const std::string_view packed = take_delimited();
    if (packed.size() % sizeof(T) != 0)
      reject(fmt::format("the data is corrupt: {} ends inside a number", field_->name));
    list.assign(view_of(packed));
    return true;
  }

  bool read(AnyChild& child) {
    if (!is_delimited()) return false;
    if (!child.pointer) child.pointer = make_message(field_->message_kind);
    WireReader(source_, take_delimited(), *child.pointer, depth_ + 1).read_fields();
    return true;
  }

  bool read(AnyRepeated& list) {
    if (!is_delimited()) return false;
    const std::vector<std::string_view> run = take_run();
    const size_t first = list.pointers.size();
    list.pointers.resize(first + run.size());
    const auto read_elements = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if (i % kMessagesPerTask == kMessagesPerTask - 1) check_interrupt();
        list.pointers[first + i] = make_message(field_->message_kind);
        WireReader(source_, run[i], *list.pointers[first + i], depth_ + 1).read_fields();
      }
    };
    try {
      if (run.size() <= kMessagesPerTask) {
        read_elements(0, run.size());
      } else {
        parallel_for("parse messages", run.size(), kMessagesPerTask, read_elements);
      }
    } catch (...) {
      list.pointers.resize(first);
      throw;
    }
    return true;
  }

  // This element of a list and those that follow it directly, which can be parsed side by side.
  std::vector<std::string_view> take_run() {
    const int64_t allowed = limits::kMessages - source_.listed_messages;
    std::vector<std::string_view> run{take_delimited()};
    while (at_ != end_ && std::ssize(run) <= allowed) {
      start_ = at_;
      if (read_tag() != tag_) {
        at_ = start_;
        break;
      }
      run.push_back(take_delimited());
    }
    source_.listed_messages += std::ssize(run);
    if (source_.listed_messages > limits::kMessages) {
      reject(fmt::format("there are more than {} messages", limits::kMessages), ErrorKind::kLimit);
    }
    return run;
  }

  WireSource& source_;
  const char *at_, *end_;
  const char* start_;  // of the current field
  Message& message_;
  int depth_;
  uint64_t tag_ = 0;
  const Field* field_ = nullptr;
};

}  // namespace

void parse_message(const Bytes& bytes, Message& message) {
  WireSource source{bytes};
  WireReader(source, bytes.text(), message, 1).read_fields();
}

}  // namespace onnxscope
