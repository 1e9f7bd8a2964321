#include "onnxscope/format/text_parser.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/format/attribute_kinds.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/format/text_names.h"
#include "onnxscope/format/text_scanner.h"
#include "onnxscope/format/typed_field.h"

namespace onnxscope {
namespace {

// A graph or type inside another adds up to three messages, and the innermost a few more.
constexpr int kTextNesting = limits::kMessageDepth / 3 - 2;
constexpr int kItemsBetweenInterrupts = 1 << 16;

// Recursive descent. Each `read` fills the message that it is given.
class TextParser {
 public:
  explicit TextParser(std::string_view text) : in_(text) {}

  template <class T>
  void read_all(Message& message) {
    read(static_cast<T&>(message));
    if (!in_.at_end()) in_.reject_token("the end of the text");
  }

 private:
  using Step = FunctionRef<void()>;

  // The items of a list whose opening bracket was just read.
  void read_items(char close, Step item) {
    if (in_.accept(close)) return;
    do {
      item();
      count_item();
    } while (in_.accept(','));
    if (!in_.accept(close)) in_.reject_token(fmt::format("',' or '{}'", close));
  }

  void read_list(std::string_view brackets, Step item) {
    in_.expect(brackets.substr(0, 1));
    read_items(brackets[1], item);
  }

  void read_optional_list(std::string_view brackets, Step item) {
    if (in_.accept(brackets[0])) read_items(brackets[1], item);
  }

  void count_item() {
    if (++items_ % kItemsBetweenInterrupts == 0) check_interrupt();
  }

  void nested(Step step) {
    if (++depth_ > kTextNesting)
      in_.reject(fmt::format("this is nested more than {} deep", kTextNesting), ErrorKind::kLimit);
    step();
    --depth_;
  }

  std::string read_dotted_name() {
    std::string name = in_.name("a name");
    while (in_.accept('.')) name += '.' + in_.name("a name");
    return name;
  }

  int32_t read_element_type() {
    const std::optional<DataType> type = data_type_in_text(in_.peek_identifier());
    if (!type) in_.reject_token("a type, such as float or int64");
    in_.identifier("a type");
    return static_cast<int32_t>(*type);
  }

  void read(TensorShapeProto::Dimension& dim) {
    if (in_.accept('?')) return;
    if (in_.at_name()) return dim.set(dim.dim_param, in_.name("a dimension"));
    dim.set(dim.dim_value, in_.number<int64_t>());
  }

  // `float` is a scalar, and `float[]` has an unknown rank.
  template <class TensorType>
  void read_tensor_type(TensorType& tensor) {
    tensor.elem_type = read_element_type();
    if (in_.peek() != '[') tensor.shape.edit();
    read_optional_list("[]", [&] { read(tensor.shape.edit().dim.add()); });
  }

  void read_inner_type(Child<TypeProto>& type) {
    if (in_.peek() != ')') nested([&] { read(type.edit()); });
  }

  void read(TypeProto::Opaque& opaque) {
    if (in_.peek() == ')') return;
    std::string first = read_dotted_name();
    if (!in_.accept(',')) return opaque.set(opaque.name, std::move(first));
    opaque.set(opaque.domain, std::move(first));
    if (in_.peek() != ')') opaque.set(opaque.name, read_dotted_name());
  }

  static bool is_type_constructor(std::string_view word) {
    return word == "seq" || word == "map" || word == "optional" || word == "sparse_tensor" || word == "opaque";
  }

  bool at_type() { return is_type_constructor(in_.peek_identifier()) || data_type_in_text(in_.peek_identifier()); }

  void read(TypeProto& type) {
    if (!is_type_constructor(in_.peek_identifier())) return read_tensor_type(type.tensor_type.edit());
    const std::string_view word = in_.identifier("a type");
    in_.expect("(");
    if (word == "seq") read_inner_type(type.sequence_type.edit().elem_type);
    if (word == "optional") read_inner_type(type.optional_type.edit().elem_type);
    if (word == "opaque") read(type.opaque_type.edit());
    if (word == "sparse_tensor") read_tensor_type(type.sparse_tensor_type.edit());
    if (word == "map") {
      TypeProto::Map& map = type.map_type.edit();
      map.key_type = read_element_type();
      in_.expect(",");
      read_inner_type(map.value_type);
    }
    in_.expect(")");
  }

  // A value may be untyped, and may then be called `map` or `float`.
  void read(ValueInfoProto& value) {
    const std::string_view ends = ",)>";
    const bool typed = at_type() ? ends.find(in_.peek_after_identifier()) == std::string_view::npos
                                 : !in_.peek_identifier().empty() && in_.peek_after_identifier() == '[';
    if (typed) read(value.type.edit());
    value.set(value.name, in_.name("a name"));
  }

  void read(StringStringEntryProto& entry) {
    entry.set(entry.key, in_.quoted());
    in_.expect(":");
    entry.set(entry.value, in_.quoted());
  }

  void read(OperatorSetIdProto& opset) {
    opset.set(opset.domain, in_.quoted());
    in_.expect(":");
    opset.set(opset.version, in_.number<int64_t>());
  }

  void read_entry(TensorProto& tensor, DataType type, TypedField field) {
    switch (field) {
      case TypedField::kFloat: return tensor.float_data.edit().push_back(in_.number<float>());
      case TypedField::kDouble: return tensor.double_data.edit().push_back(in_.number<double>());
      case TypedField::kInt64: return tensor.int64_data.push_back(in_.number<int64_t>());
      case TypedField::kUint64: return tensor.uint64_data.push_back(in_.number<uint64_t>());
      case TypedField::kString: return tensor.string_data.push_back(in_.quoted());
      case TypedField::kInt32:
        if (is_floating(type) && !in_.at_integer())
          in_.reject_token(fmt::format("the bits of a {} as an integer", text_name_of(type)));
        return tensor.int32_data.push_back(in_.number<int32_t>());
    }
  }

  void read_contents(TensorProto& tensor, const TypeProto& type) {
    if (!type.tensor_type->shape) in_.reject("a tensor's values must follow a tensor type with a shape");
    tensor.set(tensor.data_type, type.tensor_type->elem_type);
    for (const TensorShapeProto::Dimension& dim : type.tensor_type->shape->dim) {
      if (!dim.has(dim.dim_value)) in_.reject("the dimensions of a tensor with values must be numbers");
      tensor.dims.push_back(dim.dim_value);
    }
    if (in_.peek() == '[') {
      tensor.data_location = DataLocation::kExternal;
      return read_list("[]", [&] { read(tensor.external_data.add()); });
    }
    const DataType element_type = data_type_from(tensor.data_type);
    read_optional_list("{}", [&, field = typed_field_of(element_type)] { read_entry(tensor, element_type, field); });
  }

  // A value, which an initializer may follow. Returns whether one did.
  bool read_declaration(GraphProto& graph, ValueInfoProto& value) {
    read(value);
    if (!in_.accept('=')) return false;
    TensorProto& tensor = graph.initializer.add();
    tensor.set(tensor.name, value.name);
    read_contents(tensor, *value.type);
    return true;
  }

  void read_tensor_or_type(AttributeProto& value) {
    read(value.tp.edit());
    if (in_.peek() != '{' && in_.peek() != '=' && !in_.at_name()) return;
    TensorProto& tensor = value.t.edit();
    tensor.set(tensor.name, in_.at_name() ? in_.name("a name") : "");
    in_.accept('=');
    read_contents(tensor, *value.tp);
    value.tp.reset();
  }

  // Its form decides which field it goes in, unless the declared type settles a doubt.
  void read_any_value(AttributeProto& value) {
    if (value.type != AttributeType::kGraph) {
      if (at_type()) return read_tensor_or_type(value);
      if (in_.peek() == '"') return value.set(value.s, in_.quoted());
      if (in_.at_integer() && value.type != AttributeType::kFloat) return value.set(value.i, in_.number<int64_t>());
      if (!in_.peek_number().empty()) return value.set(value.f, in_.number<float>());
      if (!in_.at_name() || (in_.peek_after_identifier() != '(' && in_.peek_after_identifier() != '='))
        in_.reject_token("a value");
    }
    nested([&] { read(value.g.edit()); });
  }

  void read_value(AttributeProto& value) {
    TextScanner start = in_;
    read_any_value(value);
    const AttributeType found = held_types(value).front();
    if (value.type != AttributeType::kUndefined && value.type != found) {
      start.reject(fmt::format("expected a value of type {}, found one of type {}", text_name_of(value.type),
                               text_name_of(found)));
    }
    value.type = found;
  }

  static const AttributeKind* fields_for(AttributeType type) {
    const auto row =
        std::ranges::find_if(kAttributeKinds, [&](const auto& r) { return r.single == type || r.list == type; });
    return row != kAttributeKinds.end() ? &*row : nullptr;
  }

  void read_list_element(AttributeProto& list) {
    AttributeProto value;
    if (const AttributeKind* row = fields_for(list.type)) value.type = row->single;
    read_value(value);
    list.type = fields_for(value.type)->list;
    if (value.type == AttributeType::kInt) list.ints.push_back(value.i);
    if (value.type == AttributeType::kFloat) list.floats.push_back(value.f);
    if (value.type == AttributeType::kString) list.strings.push_back(std::move(value.s));
    if (value.t) list.tensors.pointers.push_back(std::move(value.t.pointer));
    if (value.g) list.graphs.pointers.push_back(std::move(value.g.pointer));
    if (value.tp) list.type_protos.pointers.push_back(std::move(value.tp.pointer));
  }

  void read_attribute(AttributeProto& attribute, std::string name) {
    attribute.set(attribute.name, std::move(name));
    if (in_.accept(':')) {
      const std::optional<AttributeType> type = attribute_type_in_text(in_.peek_identifier());
      if (!type) in_.reject_token("an attribute's type, such as int or floats");
      in_.identifier("a type");
      attribute.type = *type;
    }
    in_.expect("=");
    if (in_.accept('@')) return attribute.set(attribute.ref_attr_name, in_.name("an attribute's name"));
    if (!in_.accept('[')) return read_value(attribute);
    const AttributeKind* row = fields_for(attribute.type);
    if (in_.peek() == ']' && (row == nullptr || row->list != attribute.type)) {
      in_.reject("an empty list needs its type, as in `axes: ints = []`");
    }
    read_items(']', [&] { read_list_element(attribute); });
  }

  void read_attributes(NodeProto& node) {
    read_optional_list("<>", [&] { read_attribute(node.attribute.add(), in_.name("an attribute's name")); });
  }

  // A comma with no name before it stands for an empty one, and a last comma for nothing.
  void read_names(std::vector<std::string>& names) {
    while (in_.at_name() || in_.peek() == ',') {
      names.push_back(in_.at_name() ? in_.name("a name") : "");
      if (!in_.accept(',')) break;
    }
  }

  void read(NodeProto& node) {
    if (in_.accept('[')) {
      node.set(node.name, in_.at_name() ? in_.name("a name") : "");
      in_.expect("]");
    }
    read_names(node.output);
    in_.expect("=");
    node.set(node.domain, "");
    node.set(node.op_type, in_.name("an operator"));
    while (in_.accept('.')) {
      node.domain += (node.domain.empty() ? "" : ".") + std::exchange(node.op_type, in_.name("an operator"));
    }
    if (in_.accept(':')) node.set(node.overload, in_.name("an overload"));
    read_attributes(node);
    in_.expect("(");
    read_names(node.input);
    in_.expect(")");
    read_attributes(node);
  }

  void read_body(Repeated<NodeProto>& nodes) {
    in_.expect("{");
    while (!in_.accept('}')) {
      if (!in_.at_name() && std::string_view("[,=").find(in_.peek()) == std::string_view::npos)
        in_.reject_token("a node or '}'");
      read(nodes.add());
      count_item();
    }
  }

  void read(GraphProto& graph) {
    graph.set(graph.name, in_.name("a graph's name"));
    read_optional_list("()", [&] { read_declaration(graph, graph.input.add()); });
    in_.expect("=>");
    read_list("()", [&] { read(graph.output.add()); });
    read_optional_list("<>", [&] {
      if (read_declaration(graph, graph.value_info.add())) graph.value_info.pointers.pop_back();
    });
    read_body(graph.node);
  }

  // `key: value`, where the key is one of the message's fields, from among `keys`.
  void read_header(Message& owner, std::initializer_list<std::string_view> keys) {
    read_optional_list("<>", [&] {
      if (std::ranges::find(keys, in_.peek_identifier()) == keys.end())
        in_.reject_token(fmt::format("one of {}", fmt::join(keys.begin(), keys.end(), ", ")));
      const Field& field = *schema_of(owner.kind()).find(in_.identifier("a key"));
      in_.expect(":");
      if (auto* text = field.in<std::string>(owner)) return owner.set(*text, in_.quoted());
      if (auto* number = field.in<int64_t>(owner)) return owner.set(*number, in_.number<int64_t>());
      read_list("[]", [&] {
        Message& entry = *field.in<AnyRepeated>(owner)->pointers.emplace_back(make_message(field.message_kind));
        if (entry.kind() == MessageKind::kOperatorSetId) return read(static_cast<OperatorSetIdProto&>(entry));
        read(static_cast<StringStringEntryProto&>(entry));
      });
    });
  }

  void read_parameters(FunctionProto& function, std::vector<std::string>& names) {
    read_list("()", [&] {
      ValueInfoProto value;
      read(value);
      names.push_back(value.name);
      if (value.type) function.value_info.add(std::move(value));
    });
  }

  void read(FunctionProto& function) {
    read_header(function, {"domain", "overload", "opset_import", "doc_string"});
    function.set(function.name, in_.name("a function's name"));
    read_optional_list("<>", [&] {
      std::string name = in_.name("an attribute's name");
      if (in_.peek() != ':' && in_.peek() != '=') return function.attribute.push_back(std::move(name));
      read_attribute(function.attribute_proto.add(), std::move(name));
    });
    read_parameters(function, function.input);
    in_.expect("=>");
    read_parameters(function, function.output);
    read_optional_list("<>", [&] { read(function.value_info.add()); });
    read_body(function.node);
  }

  void read(ModelProto& model) {
    read_header(model, {"ir_version", "opset_import", "producer_name", "producer_version", "domain", "model_version",
                        "doc_string", "metadata_props"});
    read(model.graph.edit());
    while (!in_.at_end()) read(model.functions.add());
  }

  TextScanner in_;
  int depth_ = 0;
  int64_t items_ = 0;
};

}  // namespace

void parse_text(std::string_view text, Message& message) {
  TextParser parser(text);
  switch (message.kind()) {
    case MessageKind::kModel: return parser.read_all<ModelProto>(message);
    case MessageKind::kGraph: return parser.read_all<GraphProto>(message);
    case MessageKind::kFunction: return parser.read_all<FunctionProto>(message);
    case MessageKind::kNode: return parser.read_all<NodeProto>(message);
    default: unsupported("the text syntax has no form for a {} on its own", schema_of(message.kind()).name);
  }
}

}  // namespace onnxscope
