#include <algorithm>
#include <unordered_map>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/rewrite/passes/hashing.h"
#include "onnxscope/rewrite/passes/passes.h"

// Only initializers that share their type and shape with another are looked at, and at first only at a few hundred
// bytes of each. What is read in full is read a slice at a time, and leaves memory again.
namespace onnxscope {
namespace {

constexpr size_t kSampleBytes = 256, kPageBytes = 4096, kSliceBytes = 8 << 20, kResidentBytes = 32 << 20;
// Engines infer shapes from the small constants of the same graph only, so those are not shared between graphs.
constexpr int64_t kLargestLocalConstant = 256;

bool for_each_slice(size_t size, FunctionRef<bool(size_t offset, size_t length)> goes_on) {
  for (size_t offset = 0; offset < size; offset += kSliceBytes) {
    if (offset > 0) check_interrupt();
    if (!goes_on(offset, std::min(kSliceBytes, size - offset))) return false;
  }
  return true;
}

class WeightReader {
 public:
  size_t sample_of(const Bytes& bytes, Hash hash) {
    const std::string_view text = bytes.text();
    hash.add(text.substr(0, kSampleBytes));
    if (text.size() > kSampleBytes) hash.add(text.substr(text.size() - kSampleBytes));
    let_go(bytes);
    return hash.value();
  }

  size_t digest_of(const Bytes& bytes, Hash hash) {
    for_each_slice(bytes.size(), [&](size_t offset, size_t length) {
      hash.add(bytes.text().substr(offset, length));
      let_go(bytes.slice(offset, length));
      return true;
    });
    return hash.add(bytes.size()).value();
  }

  bool are_equal(const Tensor& a, const Tensor& b) {
    if (a.type() != b.type() || a.shape() != b.shape()) return false;
    return for_each_slice(a.bytes().size(), [&](size_t offset, size_t length) {
      const Bytes x = a.bytes().slice(offset, length), y = b.bytes().slice(offset, length);
      const bool equal = x.text() == y.text();
      let_go(x);
      let_go(y);
      return equal;
    });
  }

 private:
  // The first few stay: to map their pages again in each sweep would be much of a small model's time.
  void let_go(const Bytes& bytes) {
    touched_ += bytes.size();
    if (touched_ > kResidentBytes && bytes.size() > kPageBytes) release_mapped_pages(bytes);
  }

  size_t touched_ = 0;
};

struct WeightCandidate {
  ValueId value;
  Hash layout;
};

std::vector<WeightCandidate> candidates_in(const Editor& editor) {
  std::vector<WeightCandidate> candidates;
  std::unordered_map<size_t, int> counts;
  for (ValueId id = 0; id < editor.value_count(); ++id) {
    const EditedValue& value = editor.value(id);
    if (!editor.is_stored(id) || value.listings > 0 || value.reads.empty() || bit_width(value.fact.type) == 0) continue;
    Hash layout = Hash().add(value.initializer->data_type).add_all(value.initializer->dims);
    if (!surely_less(kLargestLocalConstant, value.fact.elements())) layout.add(value.scope);
    ++counts[layout.value()];
    candidates.push_back({id, layout});
  }
  std::erase_if(candidates, [&](const WeightCandidate& candidate) { return counts[candidate.layout.value()] == 1; });
  return candidates;
}

}  // namespace

int64_t merge_weights(Editor& editor) {
  int64_t merged = 0;
  WeightReader reader;
  std::unordered_map<size_t, ValueId> by_sample, by_digest;
  for (const WeightCandidate& candidate : candidates_in(editor)) {
    const Tensor* contents = editor.constant(candidate.value);
    if (contents == nullptr) continue;
    ValueId first =
        by_sample.try_emplace(reader.sample_of(contents->bytes(), candidate.layout), candidate.value).first->second;
    if (first == candidate.value) continue;
    if (!reader.are_equal(*contents, *editor.constant(first))) {
      first =
          by_digest.try_emplace(reader.digest_of(contents->bytes(), candidate.layout), candidate.value).first->second;
      if (first == candidate.value || !reader.are_equal(*contents, *editor.constant(first))) continue;
    }
    editor.merge_constant(candidate.value, first);
    ++merged;
  }
  return merged;
}

}  // namespace onnxscope
