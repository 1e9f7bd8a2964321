#include "onnxscope/graph/fact.h"

#include <cmath>
#include <numeric>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/format/tensor_data.h"

namespace onnxscope {
namespace {

void check_rank(size_t rank) {
  if (rank > limits::kRank) fail(ErrorKind::kLimit, "a rank of {} passes the limit of {}", rank, limits::kRank);
}

Fact declared_tensor(int32_t type, const Child<TensorShapeProto>& shape, FunctionRef<Dim(std::string_view)> dim_named) {
  Fact fact = Fact::tensor(data_type_from(type));
  if (!shape) return fact;
  check_rank(shape->dim.size());
  fact.shape.emplace();
  for (const TensorShapeProto::Dimension& dim : shape->dim) {
    // Several exporters write -1 for a size that they do not know.
    const bool fixed = dim.has(dim.dim_value) && dim.dim_value >= 0;
    fact.shape->push_back(fixed ? dim.dim_value : dim.dim_param.empty() ? Dim::unknown() : dim_named(dim.dim_param));
  }
  return fact;
}

Dims common_dims(const Dims& a, const Dims& b) {
  Dims common = a;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) common[i] = Dim::unknown();
  }
  return common;
}

Dim sum_over_items(const Container& container, Dim (Fact::*measure)() const) {
  if (container.items.empty()) return container.length * (container.element.*measure)();
  Dim sum;
  for (const Fact& item : container.items) sum += (item.*measure)();
  return sum;
}

}  // namespace

Fact Fact::tensor(DataType type, std::optional<Dims> shape) { return {.type = type, .shape = std::move(shape)}; }

Fact Fact::of(const Tensor& tensor) {
  return {.type = tensor.type(), .shape = to_dims(tensor.shape()), .constant = std::make_shared<const Tensor>(tensor)};
}

Fact Fact::of(const Datum& datum) {
  if (datum.kind == Datum::Kind::kTensor) return of(datum.tensor);
  if (datum.kind == Datum::Kind::kNone) return of(Kind::kOptional, {.length = 0});
  std::vector<Fact> items;
  items.reserve(datum.sequence.size());
  for (const Tensor& item : datum.sequence) items.push_back(of(item));
  return sequence(std::move(items));
}

Fact Fact::of(Kind kind, Container container) {
  return {.kind = kind, .container = std::make_shared<const Container>(std::move(container))};
}

Fact Fact::sequence(std::vector<Fact> items, DataType type_if_empty) {
  Fact element = items.empty() ? tensor(type_if_empty) : items.front();
  for (const Fact& item : items) element = either(element, item);
  const int64_t length = std::ssize(items);
  return of(Kind::kSequence, {std::move(element), length, std::move(items)});
}

Fact Fact::declared(const TypeProto& type, FunctionRef<Dim(std::string_view)> dim_named) {
  if (type.sequence_type) return of(Kind::kSequence, {declared(*type.sequence_type->elem_type, dim_named)});
  if (type.optional_type) return of(Kind::kOptional, {declared(*type.optional_type->elem_type, dim_named)});
  if (type.map_type) {
    return of(Kind::kMap, {.element = declared(*type.map_type->value_type, dim_named),
                           .key_type = data_type_from(type.map_type->key_type)});
  }
  if (const auto& sparse = type.sparse_tensor_type) return declared_tensor(sparse->elem_type, sparse->shape, dim_named);
  return declared_tensor(type.tensor_type->elem_type, type.tensor_type->shape, dim_named);
}

Fact Fact::stored(const TensorProto& tensor) {
  try {
    check_rank(tensor.dims.size());
    const int64_t size = checked_product(tensor.dims);
    Fact fact = Fact::tensor(data_type_from(tensor.data_type), to_dims(tensor.dims));
    if (!is_loaded(tensor)) return fact;
    if (size <= limits::kFoldedInputElements) return of(Tensor::from_proto(tensor));
    check_payload_size(tensor);
    return fact;
  } catch (Error& error) {
    error.at_tensor(tensor.name);
    throw;
  }
}

std::optional<Dims> Fact::values() const {
  if (symbolic) return symbolic->denominator == 1 ? std::optional(symbolic->numerators) : std::nullopt;
  if (!constant || constant->size() > limits::kFoldedInputElements) return std::nullopt;
  if (bit_width(type) == 0 || is_complex(type)) return std::nullopt;
  const auto is_whole = [](double value) { return value == std::floor(value) && std::abs(value) <= 0x1p63; };
  if (is_floating(type) && !std::ranges::all_of(constant->to_doubles(), is_whole)) return std::nullopt;
  return to_dims(constant->to_ints());
}

void Fact::set_values(Dims values, int64_t denominator) {
  const std::optional<Shape> extents = shape ? to_constants(*shape) : std::nullopt;
  if (!extents || checked_product(*extents) != values.size() || bit_width(type) < 8 || is_complex(type)) return;
  if (const std::optional<std::vector<int64_t>> numbers = to_constants(values)) {
    std::vector<double> fractions(numbers->begin(), numbers->end());
    for (double& fraction : fractions) fraction /= static_cast<double>(denominator);
    constant = std::make_shared<const Tensor>(denominator == 1 ? Tensor::from_ints(*numbers, *extents, type)
                                                               : Tensor::from_doubles(fractions, *extents, type));
    symbolic = nullptr;
  } else if (!std::ranges::all_of(values, &Dim::is_unknown)) {
    symbolic = std::make_shared<const Symbolic>(Symbolic{std::move(values), denominator});
    constant = nullptr;
  }
}

Dim Fact::elements() const {
  if (container) return sum_over_items(*container, &Fact::elements);
  return shape ? product(*shape) : Dim::unknown();
}

Dim Fact::bytes() const {
  if (container) return sum_over_items(*container, &Fact::bytes);
  const int width = bit_width(type);
  if (width == 0) return Dim::unknown();
  return width % 8 == 0 ? elements() * (width / 8) : ceil_div(elements() * width, 8);
}

Fact either(const Fact& a, const Fact& b) {
  if (a.kind != b.kind) {
    // A loop may carry an optional in and its element out.
    const auto wrapped = [](const Fact& fact) { return Fact::of(Fact::Kind::kOptional, {fact, 1}); };
    if (a.kind == Fact::Kind::kOptional) return either(a, wrapped(b));
    return b.kind == Fact::Kind::kOptional ? either(wrapped(a), b) : Fact{};
  }
  Fact common{.kind = a.kind, .type = a.type != DataType::kUndefined ? a.type : b.type};
  common.why_unknown = a.why_unknown ? a.why_unknown : b.why_unknown;
  if (a.shape && b.shape && a.shape->size() == b.shape->size()) common.shape = common_dims(*a.shape, *b.shape);
  if (a.constant == b.constant && a.symbolic == b.symbolic) {
    common.constant = a.constant;
    common.symbolic = a.symbolic;
  } else if (!is_floating(a.type) && surely_at_least(limits::kRank, common.elements())) {
    const std::optional<Dims> x = a.values();
    const std::optional<Dims> y = b.values();
    if (x && y) common.set_values(common_dims(*x, *y));
  }
  if (!a.container || !b.container) return common;

  const Container& x = *a.container;
  const Container& y = *b.container;
  Container merged{either(x.element, y.element), x.length == y.length ? x.length : Dim::unknown(), {}, x.key_type};
  if ((x.length == 0) != (y.length == 0)) merged.element = x.length == 0 ? y.element : x.element;
  for (size_t i = 0; x.items.size() == y.items.size() && i < x.items.size(); ++i) {
    merged.items.push_back(either(x.items[i], y.items[i]));
  }
  common.container = std::make_shared<const Container>(std::move(merged));
  return common;
}

std::string type_text(const Fact& fact) {
  if (!fact.container) return std::string(name_of(fact.type));
  const std::string element = type_text(fact.container->element);
  if (fact.kind == Fact::Kind::kMap) return fmt::format("map<{}, {}>", name_of(fact.container->key_type), element);
  return fmt::format("{}<{}>", fact.kind == Fact::Kind::kSequence ? "sequence" : "optional", element);
}

}  // namespace onnxscope
