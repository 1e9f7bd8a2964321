#include "onnxscope/rewrite/boundary.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "onnxscope/analysis/inputs.h"
#include "onnxscope/base/text.h"
#include "onnxscope/rewrite/certainties.h"
#include "onnxscope/rewrite/declarations.h"
#include "onnxscope/rewrite/passes/passes.h"

namespace onnxscope {
namespace {

// Returns whether that changed anything.
bool write_sizes(TypeProto& type, const Fact& fact, const Assignment& sizes) {
  if (fact.kind == Fact::Kind::kSequence)
    return write_sizes(type.sequence_type.edit().elem_type.edit(), fact.container->element, sizes);
  if (fact.kind == Fact::Kind::kOptional)
    return write_sizes(type.optional_type.edit().elem_type.edit(), fact.container->element, sizes);
  if (!fact.shape || type.sparse_tensor_type) return false;
  bool changed = !type.tensor_type->shape;
  Repeated<TensorShapeProto::Dimension>& dims = type.tensor_type.edit().shape.edit().dim;
  for (size_t axis = 0; axis < fact.shape->size(); ++axis) {
    TensorShapeProto::Dimension& dim = axis < dims.size() ? dims[axis] : dims.add();
    const Dim& size = (*fact.shape)[axis];
    const auto given = sizes.find(size.text());
    if (!size.is_constant() && given == sizes.end()) continue;
    changed = changed || !size.is_constant();
    dim.reset(dim.dim_param);
    dim.set(dim.dim_value, size.is_constant() ? *size.constant() : given->second);
  }
  return changed;
}

void check_size_names(const Inputs& inputs, const RewriteOptions& options) {
  std::vector<std::string> names;
  names.reserve(inputs.dimensions.size());
  for (const InputDimension& dimension : inputs.dimensions) names.push_back(dimension.name);
  for (const auto& [name, size] : options.dims) {
    if (std::ranges::count(names, name) > 0) continue;
    require(!names.empty(), "the model has no dimension '{}': all sizes of its inputs are fixed", name);
    fail("the model's inputs have no dimension '{}'. Theirs are: {}", name, list_of(names));
  }
}

// Each once, in the order given.
std::vector<ValueId> tensors_named(const Editor& editor, std::span<const std::string> names) {
  std::unordered_map<std::string_view, ValueId> ids;
  for (const std::string& name : names) ids.emplace(name, kAbsent);
  for (ValueId id = 0; id < editor.value_count(); ++id) {
    const auto wanted = ids.find(editor.value(id).name);
    if (wanted != ids.end() && (wanted->second == kAbsent || editor.is_visible(id, kMainScope))) wanted->second = id;
  }
  std::vector<ValueId> values;
  for (const std::string& name : names) {
    const auto found = ids.extract(name);
    if (!found) continue;
    require(found.mapped() != kAbsent, "the model has no tensor '{}'", name);
    require(editor.value(found.mapped()).scope == kMainScope,
            "'{}' is inside a subgraph, and only the main graph's tensors can become inputs or outputs", name);
    require(editor.is_visible(found.mapped(), kMainScope), "'{}' is not in the part that was cut out", name);
    values.push_back(found.mapped());
  }
  return values;
}

// A value that is a port already keeps its declaration.
std::vector<Port> ports_for(Editor& editor, std::span<const ValueId> values, std::span<const Port> present) {
  std::unordered_map<ValueId, const ValueInfoProto*> infos;
  for (const Port& port : present) infos.emplace(port.value, port.info);
  std::vector<Port> ports;
  std::vector<Fact> likely;
  for (const ValueId value : values) {
    const auto likely_fact = [&] {
      if (likely.empty()) likely = likely_facts(editor);
      return value < std::ssize(likely) ? likely[value] : Fact{};
    };
    const auto found = infos.find(value);
    ports.push_back(
        {value, found != infos.end() ? found->second : editor.keep(declaration_of(editor, value, likely_fact))});
  }
  return ports;
}

void append_missing(std::vector<Port>& ports, std::span<const Port> more) {
  std::unordered_set<ValueId> present;
  for (const Port& port : ports) present.insert(port.value);
  std::ranges::copy_if(more, std::back_inserter(ports),
                       [&](const Port& port) { return !present.contains(port.value); });
}

}  // namespace

int64_t fix_sizes(Editor& editor, const RewriteOptions& options) {
  const Inputs inputs = bind_inputs(editor.original_graph(), {.dims = options.dims, .shapes = options.shapes});
  check_size_names(inputs, options);
  Assignment sizes;
  for (const InputDimension& dimension : inputs.dimensions) {
    if (!dimension.assumed) sizes[dimension.name] = dimension.value;
  }
  int64_t changed = 0;
  std::vector<Port> ports = editor.scope(kMainScope).inputs;
  for (Port& port : ports) {
    const auto fact = inputs.symbolic.find(port.value);
    if (fact == inputs.symbolic.end()) continue;
    ValueInfoProto info = *port.info;
    if (!write_sizes(info.type.edit(), fact->second, sizes)) continue;
    port.info = editor.keep(std::move(info));
    ++changed;
  }
  editor.set_inputs(kMainScope, std::move(ports));
  return changed;
}

int64_t drop_branches(Editor& editor, std::span<const Contradiction> contradictions, std::vector<Warning>& warnings) {
  int64_t dropped = resolve_branches(editor);
  for (const auto& [other_branch, message] : contradictions) {
    if (other_branch == kAbsent || !take_branch(editor, editor.node(editor.scope(other_branch).owner), other_branch))
      continue;
    warnings.push_back({"branch-dropped", message + ". The other branch now runs whatever the condition"});
    ++dropped;
  }
  return dropped;
}

int64_t cut(Editor& editor, std::span<const std::string> inputs, std::span<const std::string> outputs) {
  const EditedScope& main = editor.scope(kMainScope);
  std::vector<Port> taken = ports_for(editor, tensors_named(editor, inputs), main.inputs);
  if (!outputs.empty()) editor.set_outputs(ports_for(editor, tensors_named(editor, outputs), main.outputs));
  const size_t named = taken.size();
  for (const Port& port : taken) editor.pin_input(port.value);
  append_missing(taken, main.inputs);
  editor.set_inputs(kMainScope, taken);
  remove_unread(editor);
  const auto is_unread = [&](const Port& port) { return !editor.is_read(port.value); };
  taken.erase(std::remove_if(taken.begin() + named, taken.end(), is_unread), taken.end());
  editor.set_inputs(kMainScope, std::move(taken));
  remove_unread(editor);
  return std::ssize(inputs) + std::ssize(outputs);
}

int64_t expose(Editor& editor, std::span<const std::string> names) {
  std::vector<Port> outputs = editor.scope(kMainScope).outputs;
  const int64_t before = std::ssize(outputs);
  append_missing(outputs, ports_for(editor, tensors_named(editor, names), outputs));
  const int64_t added = std::ssize(outputs) - before;
  editor.set_outputs(std::move(outputs));
  return added;
}

}  // namespace onnxscope
