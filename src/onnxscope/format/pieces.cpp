#include "onnxscope/format/pieces.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {
constexpr size_t kSliceBytes = 4 << 20;
}

size_t Pieces::append(Bytes bytes, size_t alignment) {
  const size_t offset = round_up(size_, alignment);
  size_ = checked_add(offset, bytes.size());
  if (!bytes.empty()) pieces_.push_back({offset, std::move(bytes)});
  return offset;
}

void Pieces::for_each_slice(FunctionRef<void(size_t, const Bytes&)> use) const {
  const auto end_of = [](const Piece& piece) { return piece.offset + piece.bytes.size(); };
  parallel_for("move bytes", size_, kSliceBytes, [&](size_t begin, size_t end) {
    auto piece = std::ranges::upper_bound(pieces_, begin, {}, end_of);
    for (; piece != pieces_.end() && piece->offset < end; ++piece) {
      const size_t last = std::min(end, end_of(*piece));
      for (size_t at = std::max(begin, piece->offset); at < last;) {
        const size_t size = std::min(last - at, kSliceBytes - at % kSliceBytes);
        use(at, piece->bytes.slice(at - piece->offset, size));
        at += size;
        if (at % kSliceBytes == 0) check_interrupt();
      }
    }
  });
}

void Pieces::copy_to(std::span<std::byte> out) const {
  for_each_slice([&](size_t offset, const Bytes& slice) { std::memcpy(&out[offset], slice.data(), slice.size()); });
}

}  // namespace onnxscope
