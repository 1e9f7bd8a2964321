#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace onnxscope {

// A read-only view that keeps its owner alive: a mapping, a Python object or a buffer. Copies share the bytes.
class Bytes {
 public:
  Bytes() = default;
  Bytes(const std::shared_ptr<const void>& owner, const void* data, size_t size)
      : data_(owner, static_cast<const std::byte*>(data)), size_(size) {}

  static Bytes copy_of(std::span<const std::byte> bytes);
  static Bytes from_string(std::string text);

  const std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::span<const std::byte> span() const { return {data(), size_}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size_}; }
  std::shared_ptr<const void> owner() const { return data_; }

  // Throws when the range does not lie inside.
  Bytes slice(size_t offset, size_t size) const;

 private:
  std::shared_ptr<const std::byte> data_;
  size_t size_ = 0;
};

// Writable, uninitialised memory on a cache line's boundary. Large buffers ask for huge pages. Copies share the bytes.
class Buffer {
 public:
  static constexpr size_t kAlignment = 64;

  Buffer() = default;
  explicit Buffer(size_t size);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::span<std::byte> span() const { return {data(), size_}; }
  Bytes bytes() const { return {data_, data(), size_}; }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

}  // namespace onnxscope
