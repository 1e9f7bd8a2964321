#pragma once

#include <cstdint>
#include <memory>

#include "onnxscope/runtime/session.h"

namespace onnxscope {

struct Decoder;

// The caches of one sequence of tokens, or of one batch of them, that a decoder is generating. They have room to spare,
// and each step writes only its new positions. Any number of states may share a session, and outlive it. Each serves
// one thread at a time.
class DecoderState {
 public:
  static constexpr int64_t kUsualCapacity = 1024;

  // Throws for a model that is no decoder. The room for `capacity` positions is allocated by the first step, and is
  // doubled when it runs out.
  explicit DecoderState(const RuntimeSession& session, int64_t capacity = kUsualCapacity);
  DecoderState(const RuntimeSession& session, const Decoder& decoder, int64_t capacity);
  ~DecoderState();
  DecoderState(DecoderState&&) noexcept;
  DecoderState& operator=(DecoderState&&) noexcept;

  // One step, from the new tokens to every output but the caches. The mask, the positions and the choice of a branch
  // may be left out, for sequences without padding. A step that throws adds nothing to the sequence.
  NamedValues run(NamedValues inputs, RunRecorder* recorder = nullptr);

  // Starts another sequence, in the same memory.
  void clear();
  // Copies of the caches, by the names of their inputs.
  NamedValues caches() const;
  // Replaces the caches that are given, and goes on after `length` positions.
  void load(const NamedValues& caches, int64_t length);

  int64_t length() const;    // the positions so far
  int64_t capacity() const;  // that there is room for
  int64_t bytes() const;     // of that room

  // What the last step could not spare: the plans that it made, and the bytes of the caches that it copied.
  int64_t new_plans() const;
  int64_t copied_bytes() const;

 private:
  class Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace onnxscope
