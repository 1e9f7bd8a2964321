#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/function_ref.h"

namespace onnxscope {

// The contents of a file or string to be, as views of bytes that lie elsewhere.
class Pieces {
 public:
  struct Piece {
    size_t offset;
    Bytes bytes;
  };

  size_t size() const { return size_; }
  std::span<const Piece> pieces() const { return pieces_; }

  // Leaves a gap up to the next multiple of `alignment`, and returns the offset at which the bytes lie.
  size_t append(Bytes bytes, size_t alignment = 1);

  // Calls `use` from all threads with slices of a few megabytes, so that one huge piece is shared out too.
  void for_each_slice(FunctionRef<void(size_t offset, const Bytes& slice)> use) const;

  // Skips the gaps.
  void copy_to(std::span<std::byte> out) const;

 private:
  std::vector<Piece> pieces_;
  size_t size_ = 0;
};

}  // namespace onnxscope
