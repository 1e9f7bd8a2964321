#include "model_mutator.h"

#include <array>
#include <cstring>
#include <limits>
#include <random>

#include "onnxscope/format/load.h"
#include "onnxscope/format/reflection.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/ops/operator.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope::fuzz {
namespace {

class Mutator {
 public:
  Mutator(ModelProto& model, uint32_t seed) : random_(seed) { collect(model); }

  void mutate() {
    for (size_t count = 1 + below(3); count > 0;) count -= mutate(*pick(messages_)) || below(20) == 0 ? 1 : 0;
  }

 private:
  void collect(const Message& message) {
    for (const Field& field : schema_of(message.kind()).fields) {
      for (const MessagePtr& child : children_in(message, field)) {
        messages_.push_back(child);
        collect(*child);
      }
    }
    if (message.kind() != MessageKind::kNode) return;
    const auto& node = static_cast<const NodeProto&>(message);
    names_.insert(names_.end(), node.input.begin(), node.input.end());
  }

  size_t below(size_t bound) { return random_() % bound; }

  template <class Items>
  const typename Items::value_type& pick(const Items& items) {
    return items[below(items.size())];
  }

  int64_t integer_near(int64_t old) {
    constexpr std::array<int64_t, 8> kExtremes{INT32_MAX,        INT32_MIN,        INT64_MAX, INT64_MIN,
                                               int64_t{1} << 32, int64_t{1} << 62, 65'536,    -1000};
    switch (below(6)) {
      case 0: return pick(kExtremes);
      case 1: return 0;
      case 2: return static_cast<int64_t>(below(70));
      case 3: return static_cast<int64_t>(below(9)) - 4;
      default: return static_cast<int64_t>(static_cast<uint64_t>(old) + below(5) - 2);
    }
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array kReals{
        0.0F, -1.0F, 0.5F, 3.0F, 1e-30F, 1e10F, -1e30F, Limits::infinity(), Limits::quiet_NaN()};
    return pick(kReals);
  }

  template <class List, class Make>
  void mutate_list(List& list, Make make) {
    const size_t at = below(list.size() + 1);
    if (at == list.size() || below(6) == 0) {
      list.insert(list.begin() + at, make(typename List::value_type{}));
    } else if (below(5) == 0) {
      list.erase(list.begin() + at);
    } else {
      list[at] = make(list[at]);
    }
  }

  void mutate_integers(std::vector<int64_t>& list) {
    mutate_list(list, [&](int64_t old) { return integer_near(old); });
  }

  int32_t element_type() { return static_cast<int32_t>(below(30)); }

  bool mutate(Message& message) {
    switch (message.kind()) {
      case MessageKind::kNode: mutate_node(static_cast<NodeProto&>(message)); return true;
      case MessageKind::kAttribute: mutate_attribute(static_cast<AttributeProto&>(message)); return true;
      case MessageKind::kTensor: mutate_tensor(static_cast<TensorProto&>(message)); return true;
      case MessageKind::kTensorType: mutate_type(static_cast<TypeProto::Tensor&>(message)); return true;
      case MessageKind::kOperatorSetId: static_cast<OperatorSetIdProto&>(message).version = below(31); return true;
      default: return false;
    }
  }

  void mutate_node(NodeProto& node) {
    static const std::vector<const Operator*> operators = runnable_operators();
    switch (below(6)) {
      case 0: {
        const Operator& other = *pick(operators);
        node.op_type = other.name;
        node.domain = other.domain;
        break;
      }
      case 1: mutate_list(node.output, [&](const std::string&) { return std::string(below(3), 'o'); }); break;
      case 2:
        if (!node.attribute.empty()) node.attribute.pointers.erase(node.attribute.pointers.begin());
        break;
      default: mutate_list(node.input, [&](const std::string&) { return pick(names_); });
    }
  }

  void mutate_attribute(AttributeProto& attribute) {
    switch (attribute.type) {
      case AttributeType::kInts: mutate_integers(attribute.ints); break;
      case AttributeType::kFloat: attribute.f = real(); break;
      case AttributeType::kFloats: mutate_list(attribute.floats, [&](float) { return real(); }); break;
      case AttributeType::kStrings: mutate_list(attribute.strings, [&](auto) { return pick(names_); }); break;
      default: attribute.i = integer_near(attribute.i);
    }
  }

  void mutate_type(TypeProto::Tensor& type) {
    if (below(5) == 0) {
      type.elem_type = element_type();
      return;
    }
    mutate_list(type.shape.edit().dim.pointers, [&](const MessagePtr& old) {
      auto dim = std::make_shared<TensorShapeProto::Dimension>();
      if (below(6) == 0) {
        dim->dim_param = below(2) == 0 ? "n" : "m";
      } else {
        dim->set(dim->dim_value, integer_near(old ? static_cast<TensorShapeProto::Dimension&>(*old).dim_value : 1));
      }
      return dim;
    });
  }

  template <class T>
  void overwrite_element(std::string& bytes, T value) {
    if (bytes.size() >= sizeof(T)) std::memcpy(&bytes[below(bytes.size() / sizeof(T)) * sizeof(T)], &value, sizeof(T));
  }

  void mutate_tensor(TensorProto& tensor) {
    std::string bytes(tensor.raw_data.text());
    const auto type = static_cast<DataType>(tensor.data_type);
    if (below(2) == 0) {
      if (below(5) == 0) {
        tensor.data_type = element_type();
      } else {
        mutate_integers(tensor.dims);
      }
      fit_to_shape(bytes, tensor);
    } else if (type == DataType::kInt64) {
      overwrite_element(bytes, integer_near(1));
      if (!tensor.int64_data.empty()) tensor.int64_data[below(tensor.int64_data.size())] = integer_near(1);
    } else if (type == DataType::kFloat32) {
      overwrite_element(bytes, real());
    } else {
      overwrite_element(bytes, static_cast<int32_t>(integer_near(1)));
    }
    if (!bytes.empty() || !tensor.raw_data.empty()) tensor.raw_data = Bytes::from_string(std::move(bytes));
  }

  // A payload that still fits its shape gets past the first check, to the kernels.
  static void fit_to_shape(std::string& bytes, const TensorProto& tensor) {
    constexpr double kMostBits = 8 << 12;
    double bits = bit_width(static_cast<DataType>(tensor.data_type));
    for (const int64_t size : tensor.dims) bits *= static_cast<double>(size);
    if (bits >= 0 && bits <= kMostBits) bytes.resize((static_cast<size_t>(bits) + 7) / 8);
  }

  std::minstd_rand random_;
  std::vector<MessagePtr> messages_;
  std::vector<std::string> names_{""};
};

}  // namespace

std::shared_ptr<ModelProto> read_either_form(const Bytes& input) {
  return load_model(input, {}, {.format = input.text().starts_with('<') ? ModelFormat::kText : ModelFormat::kBinary});
}

void mutate_model(ModelProto& model, uint32_t seed) { Mutator(model, seed).mutate(); }

}  // namespace onnxscope::fuzz
