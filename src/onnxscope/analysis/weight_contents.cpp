#include "onnxscope/analysis/weight_contents.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {

std::optional<Tensor> weight_contents(const Analysis& analysis, const Weight& weight) {
  if (bit_width(weight.type) == 0) return std::nullopt;
  if (const auto& constant = analysis.fact(weight.value).constant) return *constant;
  const Value& value = analysis.graph->value(weight.value);
  const TensorProto* stored = value.initializer;
  if (value.producer != kAbsent) {
    const AttributeProto* attribute = Attributes(analysis.graph->node(value.producer)).find("value");
    stored = attribute != nullptr ? &*attribute->t : nullptr;
  }
  return stored != nullptr && is_loaded(*stored) ? std::optional(Tensor::from_proto(*stored)) : std::nullopt;
}

void WeightRange::add(double value) {
  zeros += value == 0 ? 1 : 0;
  if (std::isfinite(value)) {
    least = std::min(least, value);
    most = std::max(most, value);
  } else {
    ++(std::isnan(value) ? nans : infinities);
  }
}

void WeightRange::add(const WeightRange& part) {
  *this = {std::min(least, part.least), std::max(most, part.most), zeros + part.zeros, nans + part.nans,
           infinities + part.infinities};
}

void read_as_doubles(const Tensor& tensor, FunctionRef<void(int64_t, std::span<const double>)> visit) {
  constexpr int64_t kBlock = 1 << 15;
  parallel_for("read weight", tensor.size(), 32 * kBlock, [&](int64_t begin, int64_t end) {
    const Bytes bytes = tensor.bytes();
    const auto piece = [&](int64_t first, int64_t count) {
      return bytes.slice(byte_size(tensor.type(), first), byte_size(tensor.type(), count));
    };
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t count = std::min(kBlock, end - first);
      const Tensor block = convert(Tensor(tensor.type(), {count}, piece(first, count)), DataType::kFloat64);
      visit(first, std::span(block.data<double>(), count));
    }
    release_mapped_pages(piece(begin, end - begin));
  });
}

WeightRange range_of(const Tensor& tensor) {
  WeightRange range;
  std::mutex mutex;
  read_as_doubles(tensor, [&](int64_t, std::span<const double> values) {
    WeightRange part;
    for (const double value : values) part.add(value);
    const std::lock_guard lock(mutex);
    range.add(part);
  });
  return range;
}

std::vector<DuplicateWeight> find_duplicate_weights(const Analysis& analysis) {
  // Most weights differ in their first bytes, so only true candidates are read whole.
  constexpr size_t kHead = 4096;
  std::map<std::tuple<DataType, Shape, size_t, size_t>, size_t> firsts;
  std::map<std::tuple<DataType, Shape, size_t>, int> heads;
  const auto hash_of = [](std::string_view bytes) { return std::hash<std::string_view>{}(bytes); };
  std::vector<std::optional<Tensor>> tensors;
  for (const Weight& weight : analysis.weights.used) {
    const std::optional<Tensor>& tensor = tensors.emplace_back(weight_contents(analysis, weight));
    if (tensor) ++heads[{tensor->type(), tensor->shape(), hash_of(tensor->bytes().text().substr(0, kHead))}];
  }
  std::vector<DuplicateWeight> duplicates;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i]) continue;
    check_interrupt();
    const Tensor& tensor = *tensors[i];
    const Bytes bytes = tensor.bytes();
    const size_t head = hash_of(bytes.text().substr(0, kHead));
    if (heads[{tensor.type(), tensor.shape(), head}] == 1) continue;
    const size_t first =
        firsts.try_emplace({tensor.type(), tensor.shape(), head, hash_of(bytes.text())}, i).first->second;
    if (first != i && tensors[first]->bytes().text() == bytes.text()) duplicates.push_back({i, first});
    release_mapped_pages(bytes);
  }
  return duplicates;
}

}  // namespace onnxscope
