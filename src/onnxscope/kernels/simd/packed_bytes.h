#pragma once

#include <cstdint>
#include <vector>

#include "onnxscope/base/bytes.h"

namespace onnxscope::simd {

// Laid out like Matrix, and at any address.
struct ByteMatrix {
  const uint8_t* data;
  int64_t stride;
  bool transposed;
  bool is_signed;
};

// Whether the vector code in use has an instruction for dot products of bytes.
bool has_byte_dot();

// The right-hand operand of a product of bytes, in the order in which that reads it. Unsigned bytes are stored as
// signed ones that are 128 less.
//
// The summed axis comes in segments of equal length, such as the rows of a convolution's window, and each is filled up
// to whole quads of four bytes. The columns come in panels, each stored one row of quads after another.
//
// x86 without VNNI adds two products in 16 bits, which overflows where two neighbouring weights add up to more than 128
// either way. Trained weights seldom do. So the second of such a pair is moved to a spill: an extra vector of quads
// that is zero elsewhere. The sums are then exact, for a seventh more work on ResNet-50 with AVX2.
struct PackedBytes {
  struct Spills {
    struct Place {
      int32_t segment, byte;
    };

    std::vector<Place> places;
    std::vector<int32_t> quads;  // a vector for each place
  };

  // In parallel. Only tests ask for the plain arithmetic where there is an instruction.
  PackedBytes(ByteMatrix matrix, int64_t segment_count, int64_t segment_bytes, int64_t column_count,
              bool by_dot_instruction = has_byte_dot());

  int64_t depth() const { return segments * segment_length; }
  int64_t quads_in_segment() const { return (segment_length + 3) / 4; }
  int32_t* panel_at(int64_t column) const { return quads.as<int32_t>() + column * segments * quads_in_segment(); }

  int64_t segments, segment_length, columns;
  int32_t excess;  // of the matrix's own bytes over those that are stored
  bool by_instruction;
  Buffer quads;
  std::vector<int32_t> column_sums;  // of what is stored, and filled up to whole vectors
  std::vector<Spills> spills;        // by vector of columns
};

}  // namespace onnxscope::simd
