#include "onnxscope/checker/schemas.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>
#include <utility>

#include "onnxscope/base/numbers.h"
#include "onnxscope/format/text_names.h"

namespace onnxscope {
namespace {

constexpr std::string_view kSchemaText =
#include "embedded/schemas.txt.inc"
    ;

// Takes what precedes the separator off `text`, and the separator too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

void for_each_part(std::string_view text, char separator, FunctionRef<void(std::string_view)> use) {
  while (!text.empty()) {
    std::string_view part = take_until(text, separator);
    if (part.starts_with(' ')) part.remove_prefix(1);
    if (!part.empty()) use(part);
  }
}

int whole_number(std::string_view text) { return parse_number<int32_t>(text).value(); }

// The head of schemas.txt explains its lines.
class SchemaTable {
 public:
  SchemaTable() {
    std::string_view domain;
    for_each_part(kSchemaText, '\n', [&](std::string_view line) {
      const std::string_view first = take_until(line, ' ');
      if (first == "types") {
        add_types(line);
      } else if (first == "domain") {
        domain = take_until(line, ' ');
        if (domain == "ai.onnx") domain = "";
        newest_opsets[domain] = whole_number(line);
      } else if (first != "#") {
        add_schema(domain, first, line);
      }
    });
    for (const OperatorSchema& schema : schemas) {
      std::span<const OperatorSchema>& found = versions[schema.domain][schema.name];
      found = {found.empty() ? &schema : found.data(), found.size() + 1};
    }
  }

  std::vector<OperatorSchema> schemas;
  std::map<std::string_view, int> newest_opsets;
  std::map<std::string_view, std::unordered_map<std::string_view, std::span<const OperatorSchema>>> versions;

 private:
  const TypeSet* add_types(std::string_view patterns) {
    TypeSet& set = sets_.emplace_back();
    for_each_part(patterns, ';', [&](std::string_view rest) {
      const std::string_view before = take_until(rest, '{');
      for_each_part(take_until(rest, '}'), ',', [&](std::string_view element) {
        set.names.push_back(fmt::format("{}{}{}", before, element, rest));
        if (before == "tensor(") set.tensors.set(static_cast<size_t>(data_type_in_text(element).value()));
      });
    });
    return &set;
  }

  const TypeSet* types_named(std::string_view type, const OperatorSchema& schema) {
    const auto variable = std::ranges::find(schema.variables, type, &OperatorSchema::Variable::name);
    if (variable != schema.variables.end()) return variable->types;
    take_until(type, '(');
    return add_types(fmt::format("tensor({{{}}})", take_until(type, ')')));
  }

  OperatorSchema::Parameters read_parameters(std::string_view text, const OperatorSchema& schema) {
    using enum OperatorSchema::Presence;
    using enum OperatorSchema::Differentiable;
    OperatorSchema::Parameters all;
    for_each_part(text, ' ', [&](std::string_view marks) {
      OperatorSchema::Parameter parameter{.name = take_until(marks, ':'), .type = take_until(marks, ':')};
      const auto marked = [&](char mark) { return marks.find(mark) != std::string_view::npos; };
      parameter.types = types_named(parameter.type, schema);
      parameter.presence = marked('?') ? kOptional : marked('+') || marked('*') ? kVariadic : kSingle;
      parameter.least = marked('*') ? 0 : 1;
      parameter.homogeneous = !marked('~');
      parameter.differentiable = marked('d') ? kYes : marked('n') ? kNo : kUnknown;
      if (parameter.presence != kOptional) all.least = all.most + parameter.least;
      all.most = parameter.presence == kVariadic ? INT32_MAX : all.most + 1;
      all.list.push_back(parameter);
    });
    return all;
  }

  static void read_trait(std::string_view text, OperatorSchema& schema) {
    const std::string_view trait = take_until(text, '=');
    schema.deprecated |= trait == "deprecated";
    schema.experimental |= trait == "experimental";
    schema.open |= trait == "open";
    if (trait == "random") schema.deterministic = OperatorSchema::Deterministic::kNo;
    if (trait == "undetermined") schema.deterministic = OperatorSchema::Deterministic::kUnknown;
    for_each_part(text, ',', [&](std::string_view count) { schema.output_counts.push_back(whole_number(count)); });
  }

  static OperatorSchema::Attribute read_attribute(std::string_view text) {
    const std::string_view name = take_until(text, ':');
    const size_t end = text.find_first_of("!=");
    const bool has_default = end != std::string_view::npos && text[end] == '=';
    return {.name = name,
            .type = attribute_type_in_text(text.substr(0, end)).value(),
            .required = text.ends_with('!'),
            .default_text = has_default ? std::optional(text.substr(end + 1)) : std::nullopt};
  }

  void add_schema(std::string_view domain, std::string_view name, std::string_view line) {
    OperatorSchema schema{.domain = domain, .name = name, .since = whole_number(take_until(line, ' '))};
    for_each_part(take_until(line, '|'), ' ', [&](std::string_view trait) { read_trait(trait, schema); });
    const std::string_view inputs = take_until(line, '|'), outputs = take_until(line, '|');
    for_each_part(take_until(line, '|'), ' ', [&](std::string_view text) {
      const std::string_view variable = take_until(text, '=');
      schema.variables.push_back({variable, &sets_.at(whole_number(text))});
    });
    for_each_part(line, ' ', [&](std::string_view text) { schema.attributes.push_back(read_attribute(text)); });
    schema.inputs = read_parameters(inputs, schema);
    schema.outputs = read_parameters(outputs, schema);
    schemas.push_back(std::move(schema));
  }

  std::deque<TypeSet> sets_;
};

const SchemaTable& schema_table() {
  static const SchemaTable table;
  return table;
}

}  // namespace

std::optional<std::string> schema_type_of(const Fact& fact) {
  if (!fact.container) {
    if (fact.type == DataType::kUndefined) return std::nullopt;
    return fmt::format("tensor({})", text_name_of(fact.type));
  }
  const Fact& element = fact.container->element;
  const std::optional<std::string> inner = schema_type_of(element);
  if (!inner) return std::nullopt;
  if (fact.kind != Fact::Kind::kMap)
    return fmt::format("{}({})", fact.kind == Fact::Kind::kSequence ? "seq" : "optional", *inner);
  return fmt::format("map({}, {})", text_name_of(fact.container->key_type),
                     element.container ? *inner : text_name_of(element.type));
}

bool TypeSet::excludes(const Fact& fact) const {
  if (!fact.container) return fact.type != DataType::kUndefined && !tensors[static_cast<size_t>(fact.type)];
  const std::optional<std::string> name = schema_type_of(fact);
  return name && std::ranges::find(names, *name) == names.end();
}

const OperatorSchema::Parameter* OperatorSchema::Parameters::at(size_t position) const {
  return position < static_cast<size_t>(most) ? &list[std::min(position, list.size() - 1)] : nullptr;
}

AttributeProto OperatorSchema::Attribute::default_value() const {
  AttributeProto value;
  if (!default_text) return value;
  value.name = name;
  value.type = type;
  if (type == AttributeType::kString) value.set(value.s, std::string(*default_text));
  for_each_part(*default_text, ',', [&](std::string_view item) {
    if (type == AttributeType::kInt) value.set(value.i, parse_number<int64_t>(item).value());
    if (type == AttributeType::kFloat) value.set(value.f, parse_number<float>(item).value());
    if (type == AttributeType::kInts) value.ints.push_back(parse_number<int64_t>(item).value());
    if (type == AttributeType::kStrings) value.strings.emplace_back(item);
  });
  return value;
}

std::span<const OperatorSchema> all_schemas() { return schema_table().schemas; }

std::span<const OperatorSchema> versions_of(std::string_view domain, std::string_view name) {
  const auto& domains = schema_table().versions;
  const auto operators = domains.find(domain);
  if (operators == domains.end()) return {};
  const auto found = operators->second.find(name);
  return found != operators->second.end() ? found->second : std::span<const OperatorSchema>();
}

const OperatorSchema* find_schema(std::string_view domain, std::string_view name, int64_t opset) {
  const std::span<const OperatorSchema> versions = versions_of(domain, name);
  const auto later = std::ranges::upper_bound(versions, opset, {}, &OperatorSchema::since);
  return later == versions.begin() ? nullptr : &*std::prev(later);
}

std::optional<int> newest_standard_opset(std::string_view domain) {
  const auto& newest = schema_table().newest_opsets;
  const auto found = newest.find(domain);
  return found != newest.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace onnxscope
