#include "onnxscope/rewrite/compose/merging.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"
#include "onnxscope/rewrite/compose/renaming.h"

namespace onnxscope {
namespace {

using Names = std::set<std::string>;

const std::string& name_in_graph(const SparseTensorProto& sparse) { return sparse.values->name; }
const std::string& name_in_graph(const auto& item) { return item.name; }

template <class T>
Names names_in(const Repeated<T>& items) {
  Names names;
  for (const T& item : items) names.insert(name_in_graph(item));
  return names;
}

template <class T>
void keep_named(Repeated<T>& items, FunctionRef<bool(const std::string&)> is_wanted) {
  std::erase_if(items.pointers,
                [&](const MessagePtr& item) { return !is_wanted(name_in_graph(static_cast<T&>(*item))); });
}

void keep_stored_and_described(GraphProto& graph, FunctionRef<bool(const std::string&)> is_wanted) {
  keep_named(graph.initializer, is_wanted);
  keep_named(graph.sparse_initializer, is_wanted);
  keep_named(graph.value_info, is_wanted);
}

void move_to_end(AnyRepeated& to, AnyRepeated& from) {
  std::ranges::move(from.pointers, std::back_inserter(to.pointers));
  from.pointers.clear();
}

Names edges_of(const GraphProto& graph) {
  Names edges = names_in(graph.input);
  edges.merge(names_in(graph.output));
  for (const NodeProto& node : graph.node) {
    edges.insert(node.input.begin(), node.input.end());
    edges.insert(node.output.begin(), node.output.end());
  }
  edges.erase("");
  return edges;
}

Names parts_of_sparse(const GraphProto& graph) {
  Names names = names_in(graph.sparse_initializer);
  for (const SparseTensorProto& sparse : graph.sparse_initializer) names.insert(sparse.indices->name);
  names.erase("");
  return names;
}

// Nodes are in order, so one pass from the end finds all that the outputs need.
void drop_what_no_output_needs(GraphProto& graph) {
  Names needed = names_in(graph.output);
  const auto need_edges = [&](GraphProto& subgraph) { needed.merge(edges_of(subgraph)); };
  for (size_t i = graph.node.size(); i-- > 0;) {
    NodeProto& node = graph.node[i];
    if (std::ranges::none_of(node.output, [&](const auto& name) { return !name.empty() && needed.contains(name); })) {
      graph.node.pointers[i] = nullptr;
      continue;
    }
    needed.insert(node.input.begin(), node.input.end());
    for (AttributeProto& attribute : node.attribute) {
      if (attribute.g) for_each_graph_in(attribute.g.edit(), need_edges);
      for (GraphProto& subgraph : attribute.graphs) for_each_graph_in(subgraph, need_edges);
    }
  }
  std::erase(graph.node.pointers, nullptr);
  needed.merge(names_in(graph.input));
  keep_stored_and_described(graph, [&](const std::string& name) { return needed.contains(name); });
}

bool is_listed(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

void require_among(const std::vector<std::string>& wanted, Names present, Names also_present, std::string_view what) {
  present.merge(also_present);
  for (const std::string& name : wanted) require(present.contains(name), "neither graph has the {} '{}'", what, name);
}

// Both graphs have their prefixes already.
GraphProto join(GraphProto first, GraphProto second, const Merging& how) {
  Connections connections;
  NewNames fed_by;
  Names feeding;
  for (const auto& [output, input] : how.connections) {
    const auto& [from, to] = connections.emplace_back(how.first_prefix + output, how.second_prefix + input);
    require(std::ranges::count(first.output, from, &ValueInfoProto::name) > 0, "the first graph has no output '{}'",
            from);
    require(std::ranges::count(second.input, to, &ValueInfoProto::name) > 0, "the second graph has no input '{}'", to);
    require(fed_by.emplace(to, from).second, "the input '{}' is connected twice", to);
    feeding.insert(from);
  }
  if (how.outputs) {
    require_among(*how.outputs, names_in(first.output), names_in(second.output), "output");
    keep_named(first.output, [&](const auto& name) { return feeding.contains(name) || is_listed(*how.outputs, name); });
    keep_named(second.output, [&](const auto& name) { return is_listed(*how.outputs, name); });
  }
  if (how.inputs) {
    require_among(*how.inputs, names_in(first.input), names_in(second.input), "input");
    keep_named(first.input, [&](const auto& name) { return is_listed(*how.inputs, name); });
    keep_named(second.input, [&](const auto& name) { return is_listed(*how.inputs, name); });
  }
  if (how.inputs || how.outputs) {
    drop_what_no_output_needs(first);
    drop_what_no_output_needs(second);
  }

  const auto is_unfed = [&](const std::string& name) { return !fed_by.contains(name); };
  keep_named(second.input, is_unfed);
  keep_stored_and_described(second, is_unfed);
  if (const auto shared = shared_names(first, second, connections); !shared.empty()) {
    fail("the graphs cannot be merged until one has a prefix, since they share {} names: {}", shared.front().first,
         list_of(shared.front().second));
  }
  rename_values(second, fed_by);

  const auto stays_output = [&](const std::string& name) {
    return how.outputs ? is_listed(*how.outputs, name) : !feeding.contains(name);
  };
  const Names described = names_in(first.value_info);
  for (const ValueInfoProto& output : first.output) {
    if (!stays_output(output.name) && !described.contains(output.name)) second.value_info.add(output);
  }
  keep_named(first.output, stays_output);

  first.name += "_" + second.name;
  first.doc_string += (first.doc_string.empty() || second.doc_string.empty() ? "" : "\n\n") + second.doc_string;
  move_to_end(first.node, second.node);
  move_to_end(first.input, second.input);
  move_to_end(first.output, second.output);
  move_to_end(first.initializer, second.initializer);
  move_to_end(first.sparse_initializer, second.sparse_initializer);
  move_to_end(first.value_info, second.value_info);
  move_to_end(first.quantization_annotation, second.quantization_annotation);
  return first;
}

// Adds the entries of `from` that `into` lacks. One that both have must have one value.
template <class T, class Value>
void unite(Repeated<T>& into, const Repeated<T>& from, std::string T::*key, Value T::*value, std::string_view what) {
  for (const T& entry : from) {
    const auto found = std::ranges::find(into, entry.*key, key);
    if (found == into.end()) {
      into.add(entry);
    } else if ((*found).*value != entry.*value) {
      fail("the models differ in {} '{}': {} and {}", what, entry.*key, (*found).*value, entry.*value);
    }
  }
}

}  // namespace

std::vector<std::pair<std::string, std::vector<std::string>>> shared_names(const GraphProto& first,
                                                                           const GraphProto& second,
                                                                           const Connections& connections) {
  std::vector<std::pair<std::string, std::vector<std::string>>> shared;
  const auto compare = [&](const char* sort, const Names& ours, const Names& theirs) {
    std::vector<std::string> both;
    std::ranges::set_intersection(ours, theirs, std::back_inserter(both));
    if (!both.empty()) shared.emplace_back(sort, std::move(both));
  };
  Names unconnected = edges_of(second);
  for (const auto& [output, input] : connections) unconnected.erase(input);
  compare("edge", edges_of(first), unconnected);
  compare("value_info", names_in(first.value_info), names_in(second.value_info));
  compare("initializer", names_in(first.initializer), names_in(second.initializer));
  compare("sparse_initializer", parts_of_sparse(first), parts_of_sparse(second));
  return shared;
}

GraphProto merge_graphs(GraphProto first, GraphProto second, const Merging& how) {
  NewNames of_first, of_second;
  add_prefix(first, {how.first_prefix}, of_first);
  add_prefix(second, {how.second_prefix}, of_second);
  return join(std::move(first), std::move(second), how);
}

ModelProto merge_models(ModelProto first, ModelProto second, const Merging& how) {
  require(first.ir_version == second.ir_version, "the models differ in their ir_version: {} and {}", first.ir_version,
          second.ir_version);
  add_prefix(first, {how.first_prefix});
  add_prefix(second, {how.second_prefix});
  ModelProto merged;
  merged.ir_version = first.ir_version;
  for (ModelProto* part : {&first, &second}) {
    unite(merged.opset_import, part->opset_import, &OperatorSetIdProto::domain, &OperatorSetIdProto::version,
          "the opset of domain");
    unite(merged.metadata_props, part->metadata_props, &StringStringEntryProto::key, &StringStringEntryProto::value,
          "the metadata");
    const Names defined = names_in(merged.functions);
    for (const FunctionProto& function : part->functions)
      require(!defined.contains(function.name), "both models have a function '{}': give one a prefix", function.name);
    move_to_end(merged.functions, part->functions);
  }
  merged.graph.edit() = join(std::move(first.graph.edit()), std::move(second.graph.edit()), how);
  return merged;
}

}  // namespace onnxscope
