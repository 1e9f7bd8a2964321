#include "onnxscope/ops/operator.h"

#include <algorithm>

namespace onnxscope {
namespace {

void check_arity(std::string_view what, int count, Arity arity) {
  if (count >= arity.least && count <= arity.most) return;
  if (arity.least == arity.most) fail("it has {} {}, but takes {}", count, what, arity.least);
  if (arity.most == Arity::kAny) fail("it has {} {}, but takes at least {}", count, what, arity.least);
  fail("it has {} {}, but takes {} to {}", count, what, arity.least, arity.most);
}

}  // namespace

std::optional<int> OperatorTable::newest_opset(std::string_view domain) {
  if (domain == kOnnx) return 29;
  if (domain == kOnnxMl) return 5;
  return std::nullopt;
}

void OperatorTable::add(Operator row) {
  require(row.shape && row.cost, "the operator {} needs both a shape rule and a cost rule", row.name);
  std::vector<Operator>& versions = rows_[{row.name, row.domain}];
  std::erase_if(versions, [&](const Operator& other) { return other.first_opset == row.first_opset; });
  const auto later = std::ranges::upper_bound(versions, row.first_opset, {}, &Operator::first_opset);
  versions.insert(later, std::move(row));
}

const Operator* OperatorTable::find(std::string_view domain, std::string_view name, int opset) const {
  const auto found = rows_.find({name, domain});
  if (found == rows_.end()) return domain == kOnnx ? find(kMicrosoft, name, opset) : nullptr;
  const std::vector<Operator>& versions = found->second;
  const auto later = std::ranges::upper_bound(versions, opset, {}, &Operator::first_opset);
  return later == versions.begin() ? &versions.front() : &*std::prev(later);
}

std::vector<const Operator*> OperatorTable::rows() const {
  std::vector<const Operator*> all;
  for (const auto& [key, versions] : rows_) {
    for (const Operator& row : versions) all.push_back(&row);
  }
  return all;
}

void infer_outputs(const Operator& row, OpContext& context) {
  check_arity("inputs", context.input_count(), row.inputs);
  check_arity("outputs", context.output_count(), row.outputs);
  row.shape(context);
}

}  // namespace onnxscope
