#include "onnxscope/format/text_printer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/format/attribute_kinds.h"
#include "onnxscope/format/reflection.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/format/text_names.h"
#include "onnxscope/format/text_scanner.h"
#include "onnxscope/format/typed_field.h"

namespace onnxscope {
namespace {

constexpr size_t kTextPart = 1 << 20;
constexpr size_t kIndentStep = 3;

// The layout is that of the onnx package's printer, so that the two can be compared with diff.
class TextPrinter {
 public:
  explicit TextPrinter(FunctionRef<void(std::string_view)> sink) : sink_(sink) {}

  template <class T>
  void print_all(const Message& message) {
    put(static_cast<const T&>(message));
    sink_(out_);
  }

 private:
  struct Name {
    std::string_view text;
    bool dotted = false;
  };
  struct Quoted {
    std::string_view text;
  };
  struct Initializer {
    const TensorProto& tensor;
  };

  void put(std::string_view text) {
    out_ += text;
    if (out_.size() < kTextPart) return;
    sink_(out_);
    out_.clear();
    check_interrupt();
  }

  template <class T>
    requires std::is_arithmetic_v<T>
  void put(T number) {
    std::array<char, 32> digits;
    put(std::string_view(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr));
  }

  template <class... Parts>
    requires(sizeof...(Parts) > 1)
  void put(const Parts&... parts) {
    (put(parts), ...);
  }

  // Each element is printed as an `As`, if that is given.
  template <class As = void, class List>
  void put_list(std::string_view open, const List& list, std::string_view separator, std::string_view close) {
    put(open);
    for (size_t i = 0; i < list.size(); ++i) {
      if (i > 0) put(separator);
      if constexpr (std::is_void_v<As>) {
        put(list[i]);
      } else {
        put(As{list[i]});
      }
    }
    put(close);
  }

  void put(Quoted quoted) {
    out_ += '"';
    for (const char c : quoted.text) {
      if (c == '"' || c == '\\') out_ += '\\';
      out_ += c;
    }
    put("\"");
  }

  static bool is_bare(Name name) {
    size_t begin = 0;
    for (size_t dot = 0; name.dotted && (dot = name.text.find('.', begin)) != std::string_view::npos; begin = dot + 1) {
      if (!is_identifier(name.text.substr(begin, dot - begin))) return false;
    }
    return is_identifier(name.text.substr(begin));
  }

  void put(Name name) { is_bare(name) ? put(name.text) : put(Quoted{name.text}); }
  void put(DataType type) { put(text_name_of(type)); }
  void put(const StringStringEntryProto& entry) { put(Quoted{entry.key}, ": ", Quoted{entry.value}); }
  void put(const OperatorSetIdProto& opset) { put(Quoted{opset.domain}, " : ", opset.version); }

  void put(const TensorShapeProto::Dimension& dim) {
    if (dim.has(dim.dim_value)) return put(dim.dim_value);
    dim.has(dim.dim_param) ? put(Name{dim.dim_param}) : put("?");
  }

  void put_tensor_type(int32_t element_type, const Child<TensorShapeProto>& shape) {
    put(data_type_from(element_type));
    if (!shape || !shape->dim.empty()) put_list("[", shape->dim, ",", "]");
  }

  void put(const TypeProto& type) {
    if (type.tensor_type) put_tensor_type(type.tensor_type->elem_type, type.tensor_type->shape);
    if (type.sequence_type) put("seq(", *type.sequence_type->elem_type, ")");
    if (type.optional_type) put("optional(", *type.optional_type->elem_type, ")");
    if (type.map_type) put("map(", data_type_from(type.map_type->key_type), ", ", *type.map_type->value_type, ")");
    if (type.sparse_tensor_type) {
      put("sparse_tensor(");
      put_tensor_type(type.sparse_tensor_type->elem_type, type.sparse_tensor_type->shape);
      put(")");
    }
    if (type.opaque_type) {
      put("opaque(");
      if (!type.opaque_type->domain.empty()) put(Name{type.opaque_type->domain, true}, ",");
      if (!type.opaque_type->name.empty()) put(Name{type.opaque_type->name, true});
      put(")");
    }
  }

  void put(const ValueInfoProto& value) { put(*value.type, " ", Name{value.name}); }

  template <class T>
  void put_packed(const Bytes& bytes) {
    put(" {");
    for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
      T entry;
      std::memcpy(&entry, bytes.data() + at, sizeof(T));
      put(at > 0 ? "," : "", entry);
      if (at > 0 && at % kTextPart == 0) release_mapped_pages(bytes.slice(at - kTextPart, kTextPart));
    }
    put("}");
  }

  // As the entries that the typed field would hold.
  void put_raw_data(const TensorProto& tensor, DataType type) {
    const Bytes bytes = tensor_bytes(tensor);
    if (typed_field_of(type) == TypedField::kFloat) return put_packed<float>(bytes);
    if (typed_field_of(type) == TypedField::kDouble) return put_packed<double>(bytes);
    const bool signed_integer = is_integer(type) && is_signed(type);
    switch (bit_width(type)) {
      case 6: {
        const Buffer elements(checked_product(tensor.dims));
        unpack_bits(bytes.span(), 6, elements.span());
        return put_packed<uint8_t>(elements.bytes());
      }
      case 8: return signed_integer ? put_packed<int8_t>(bytes) : put_packed<uint8_t>(bytes);
      case 16: return signed_integer ? put_packed<int16_t>(bytes) : put_packed<uint16_t>(bytes);
      case 32: return signed_integer ? put_packed<int32_t>(bytes) : put_packed<uint32_t>(bytes);
      case 64: return signed_integer ? put_packed<int64_t>(bytes) : put_packed<uint64_t>(bytes);
      default: return put_packed<uint8_t>(bytes);
    }
  }

  void put_contents(const TensorProto& tensor, DataType type) {
    if (tensor.data_location == DataLocation::kExternal) return put_list("[", tensor.external_data, ", ", "]");
    if (!is_loaded(tensor)) return put("...");
    if (!tensor.raw_data.empty()) return put_raw_data(tensor, type);
    switch (typed_field_of(type)) {
      case TypedField::kFloat: return put_packed<float>(tensor.float_data.bytes());
      case TypedField::kDouble: return put_packed<double>(tensor.double_data.bytes());
      case TypedField::kInt32: return put_list(" {", tensor.int32_data, ",", "}");
      case TypedField::kInt64: return put_list(" {", tensor.int64_data, ",", "}");
      case TypedField::kUint64: return put_list(" {", tensor.uint64_data, ",", "}");
      case TypedField::kString: return put_list<Quoted>("{", tensor.string_data, ", ", "}");
    }
  }

  void put_tensor(const TensorProto& tensor, bool is_initializer) {
    const DataType type = data_type_from(tensor.data_type);
    put(type);
    if (!tensor.dims.empty()) put_list("[", tensor.dims, ",", "]");
    if (is_initializer || !tensor.name.empty()) put(" ", Name{tensor.name});
    if (is_initializer || tensor.data_location == DataLocation::kExternal) put(" = ");
    put_contents(tensor, type);
  }

  void put(const TensorProto& tensor) { put_tensor(tensor, false); }
  void put(Initializer initializer) { put_tensor(initializer.tensor, true); }

  void put_value(const AttributeProto& attribute, AttributeType type) {
    switch (type) {
      case AttributeType::kFloat: return put(attribute.f);
      case AttributeType::kInt: return put(attribute.i);
      case AttributeType::kString: return put(Quoted{attribute.s});
      case AttributeType::kTensor: return put(*attribute.t);
      case AttributeType::kGraph: return put(*attribute.g);
      case AttributeType::kTypeProto: return put(*attribute.tp);
      case AttributeType::kFloats: return put_list("[", attribute.floats, ", ", "]");
      case AttributeType::kInts: return put_list("[", attribute.ints, ", ", "]");
      case AttributeType::kStrings: return put_list<Quoted>("[", attribute.strings, ", ", "]");
      case AttributeType::kTensors: return put_list("[", attribute.tensors, ", ", "]");
      case AttributeType::kGraphs: return put_list("[", attribute.graphs, ", ", "]");
      case AttributeType::kTypeProtos: return put_list("[", attribute.type_protos, ", ", "]");
      default: return put("...");
    }
  }

  void put(const AttributeProto& attribute) {
    AttributeType type = attribute.type;
    if (type == AttributeType::kUndefined && !held_types(attribute).empty()) type = held_types(attribute).front();
    put(Name{attribute.name});
    if (type != AttributeType::kUndefined) put(": ", text_name_of(type));
    if (!attribute.ref_attr_name.empty()) return put(" = @", Name{attribute.ref_attr_name});
    put(" = ");
    indent_.append(kIndentStep, ' ');
    put_value(attribute, type);
    indent_.resize(indent_.size() - kIndentStep);
  }

  void put(const NodeProto& node) {
    put(indent_);
    if (node.has(node.name)) put("[", Name{node.name}, "] ");
    put_list<Name>("", node.output, ", ", " = ");
    if (!node.domain.empty()) put(Name{node.domain, true}, ".");
    put(Name{node.op_type});
    if (!node.overload.empty()) put(":", Name{node.overload});
    const bool has_graphs = std::ranges::any_of(node.attribute, [](const auto& a) { return a.g || !a.graphs.empty(); });
    if (!has_graphs && !node.attribute.empty()) put_list(" <", node.attribute, ", ", ">");
    put_list<Name>(" (", node.input, ", ", ")");
    if (has_graphs) put_list(" <", node.attribute, ", ", ">");
    put("\n");
  }

  void put_body(const Repeated<NodeProto>& nodes) {
    put_list("{\n", nodes, "", "");
    put(std::string_view(indent_).substr(kIndentStep), "}");
  }

  void put(const GraphProto& graph) {
    put(Name{graph.name});
    put_list(" (", graph.input, ", ", ") => ");
    put_list("(", graph.output, ", ", ") ");
    if (!graph.initializer.empty() || !graph.value_info.empty()) {
      put("\n", indent_);
      put_list<Initializer>("<", graph.initializer, ", ", "");
      put_list(graph.initializer.empty() || graph.value_info.empty() ? "" : ", ", graph.value_info, ", ", ">\n");
    }
    put_body(graph.node);
  }

  void put(const FunctionProto& function) {
    put("<\n  domain: ", Quoted{function.domain});
    if (!function.overload.empty()) put(",\n  overload: ", Quoted{function.overload});
    if (!function.doc_string.empty()) put(",\n  doc_string: ", Quoted{function.doc_string});
    put_list(",\n  opset_import: [", function.opset_import, ",", "]\n>\n");
    put(Name{function.name}, " ");
    if (!function.attribute.empty() || !function.attribute_proto.empty()) {
      put_list<Name>("<", function.attribute, ",", "");
      put_list(function.attribute.empty() || function.attribute_proto.empty() ? "" : ",", function.attribute_proto, ",",
               ">");
    }
    put_list<Name>("(", function.input, ", ", ") => ");
    put_list<Name>("(", function.output, ", ", ")\n");
    if (!function.value_info.empty()) put_list("   <", function.value_info, ", ", ">\n");
    put_body(function.node);
  }

  void put(const ModelProto& model) {
    const auto put_if_present = [&](std::string_view key, const std::string& value) {
      if (model.has(value)) put(",\n   ", key, ": ", Quoted{value});
    };
    put("<\n   ir_version: ", model.ir_version);
    put_list(",\n   opset_import: [", model.opset_import, ", ", "]");
    put_if_present("producer_name", model.producer_name);
    put_if_present("producer_version", model.producer_version);
    put_if_present("domain", model.domain);
    if (model.has(model.model_version)) put(",\n   model_version: ", model.model_version);
    put_if_present("doc_string", model.doc_string);
    if (!model.metadata_props.empty()) put_list(",\n   metadata_props: [", model.metadata_props, ", ", "]");
    put("\n>\n", *model.graph);
    for (const FunctionProto& function : model.functions) put("\n", function);
  }

  FunctionRef<void(std::string_view)> sink_;
  std::string out_;
  std::string indent_ = std::string(kIndentStep, ' ');
};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool has_no_text_form(MessageKind kind, std::string_view field) {
  if (field == "doc_string") return kind != MessageKind::kModel && kind != MessageKind::kFunction;
  if (field == "metadata_props") return kind != MessageKind::kModel;
  return is_one_of(field, {"denotation", "quantization_annotation", "configuration", "device_configurations"});
}

void collect_lost_fields(const Message& message, std::set<std::string>& lost) {
  const Schema& schema = schema_of(message.kind());
  if (!message.unknown_fields.empty()) lost.insert("unknown fields");
  for (const Field& field : schema.fields) {
    if (count_of(message, field) == 0) continue;
    if (is_one_of(field.name, {"sparse_initializer", "sparse_tensor", "sparse_tensors", "segment", "training_info"})) {
      unsupported("the text syntax has no form for {}.{}, which this model uses: save it as .onnx", schema.name,
                  field.name);
    }
    const std::string* text = field.in<std::string>(const_cast<Message&>(message));
    if (has_no_text_form(message.kind(), field.name) && (text == nullptr || !text->empty())) {
      lost.insert(fmt::format("{}.{}", schema.name, field.name));
    }
    for (const MessagePtr& child : children_in(message, field)) collect_lost_fields(*child, lost);
  }
}

}  // namespace

void print_text(const Message& message, FunctionRef<void(std::string_view)> sink) {
  TextPrinter printer(sink);
  switch (message.kind()) {
    case MessageKind::kModel: return printer.print_all<ModelProto>(message);
    case MessageKind::kGraph: return printer.print_all<GraphProto>(message);
    case MessageKind::kFunction: return printer.print_all<FunctionProto>(message);
    case MessageKind::kNode: return printer.print_all<NodeProto>(message);
    default: unsupported("the text syntax has no form for a {} on its own", schema_of(message.kind()).name);
  }
}

std::string to_text(const Message& message) {
  std::string text;
  print_text(message, [&](std::string_view part) { text += part; });
  return text;
}

std::set<std::string> fields_lost_in_text(const ModelProto& model) {
  std::set<std::string> lost;
  collect_lost_fields(model, lost);
  return lost;
}

}  // namespace onnxscope
