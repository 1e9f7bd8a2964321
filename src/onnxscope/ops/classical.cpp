// The ai.onnx.ml domain. Its weights are attributes.

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "onnxscope/base/checked.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

using enum DataType;

// The elements of some attributes together, whether they are lists or tensors.
int64_t attribute_elements(const OpContext& context, std::initializer_list<std::string_view> names) {
  int64_t count = 0;
  for (const std::string_view name : names) {
    const AttributeProto* list = context.attributes().find(name);
    if (list == nullptr) continue;
    count = checked_add(count, list->t ? checked_product(list->t->dims)
                                       : list->ints.size() + list->floats.size() + list->strings.size());
  }
  return count;
}

// A single sample may come without its batch axis.
Dim sample_count(const OpContext& context, int input = 0) {
  if (!context.has_shape(input)) return Dim::unknown();
  return context.shape(input).size() > 1 ? context.shape(input)[0] : 1;
}

void set_rows(OpContext& context, int output, DataType type, const Dim& columns) {
  context.set_type(output, type);
  context.set_shape(output, {sample_count(context), columns});
}

// Preprocessing

void float_features_shape(OpContext& context) {
  context.set_type(0, kFloat32);
  same_shape(context);
}

void feature_extractor_shape(OpContext& context) {
  Dims shape = context.shape_of_rank_at_least(0, 1);
  shape.back() = context.elements(1);
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  context.set_shape(0, std::move(shape));
}

void label_encoder_shape(OpContext& context) {
  const Attributes& attributes = context.attributes();
  DataType type = context.type(0) == kString ? kInt64 : kString;
  if (attributes.has("values_strings")) type = kString;
  if (attributes.has("values_int64s")) type = kInt64;
  if (attributes.has("values_floats")) type = kFloat32;
  if (const AttributeProto* values = attributes.find("values_tensor")) type = data_type_from(values->t->data_type);
  context.set_type(0, type);
  same_shape(context);
}

void one_hot_encoder_shape(OpContext& context) {
  context.set_type(0, kFloat32);
  Dims shape = context.shape(0);
  shape.emplace_back(attribute_elements(context, {"cats_int64s", "cats_strings"}));
  context.set_shape(0, std::move(shape));
}

void feature_vectorizer_shape(OpContext& context) {
  const Dims widths = to_dims(context.attributes().integers("inputdimensions"));
  set_rows(context, 0, kFloat32, std::accumulate(widths.begin(), widths.end(), Dim()));
  require(std::ssize(widths) == context.input_count(), "inputdimensions has {} entries for {} inputs", widths.size(),
          context.input_count());
  for (int i = 0; i < context.input_count(); ++i) {
    require(!surely_less(widths[i], 0), "inputdimensions must not be negative");
    require(!surely_differ(sample_count(context, i), sample_count(context)),
            "input {} has another number of samples than the first", i);
  }
}

const Container& map_input(const OpContext& context) {
  const Fact& input = context.input(0);
  if (input.kind == Fact::Kind::kMap) return *input.container;
  if (input.why_unknown) throw NotKnown(*input.why_unknown);
  fail("input 0 must be a map, not {}", type_text(input));
}

void dict_vectorizer_shape(OpContext& context) {
  context.set_type(0, map_input(context).element.type);
  context.set_shape(0, {1, attribute_elements(context, {"int64_vocabulary", "string_vocabulary"})});
}

void cast_map_shape(OpContext& context) {
  const Attributes& attributes = context.attributes();
  context.set_type(
      0, std::array{kFloat32, kString, kInt64}[attributes.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})]);
  const bool dense = attributes.choice("map_form", {"DENSE", "SPARSE"}) == 0;
  context.set_shape(0, {1, dense ? map_input(context).length : attributes.integer("max_map", 1)});
}

int64_t class_count(const OpContext& context) {
  return attribute_elements(context, {"classlabels_strings", "classlabels_int64s", "classlabels_ints"});
}

DataType label_type(const OpContext& context) {
  return attribute_elements(context, {"classlabels_strings"}) > 0 ? kString : kInt64;
}

void zip_map_shape(OpContext& context) {
  const Fact map =
      Fact::of(Fact::Kind::kMap, {Fact::tensor(kFloat32, Dims{}), class_count(context), {}, label_type(context)});
  context.set_output(0, Fact::of(Fact::Kind::kSequence, {map, sample_count(context)}));
}

// Models

void classifier_shape(OpContext& context) {
  context.set_type(0, label_type(context));
  context.set_shape(0, {sample_count(context)});
  set_rows(context, 1, kFloat32, class_count(context));
}

// Without probabilities, a support vector machine scores each pair of classes.
void svm_classifier_shape(OpContext& context) {
  classifier_shape(context);
  const Dim classes = class_count(context);
  if (attribute_elements(context, {"prob_a"}) == 0 && attribute_elements(context, {"vectors_per_class"}) > 0 &&
      surely_less(2, classes)) {
    set_rows(context, 1, kFloat32, floor_div(classes * (classes - 1), 2));
  }
}

ShapeRule regressor_shape(std::string_view targets) {
  return [targets](OpContext& context) { set_rows(context, 0, kFloat32, context.attributes().integer(targets, 1)); };
}

void tree_ensemble_shape(OpContext& context) {
  set_rows(context, 0, context.type(0), context.attributes().integer("n_targets", 1));
}

Cost scaler_cost(const OpContext& context) {
  return {.other_flops = context.elements(0) * 2, .params = attribute_elements(context, {"scale", "offset"})};
}

Cost linear_model_cost(const OpContext& context) {
  const int64_t factors = attribute_elements(context, {"coefficients", "support_vectors"});
  const int64_t terms = attribute_elements(context, {"intercepts", "rho"});
  return {.macs = sample_count(context) * factors,
          .other_flops = sample_count(context) * terms,
          .params = checked_add(factors, terms)};
}

// For each branch, the branches below it, where a leaf is -1.
using Branches = std::vector<std::array<int64_t, 2>>;

// One comparison for each level of each tree, and one addition for its leaf.
int64_t steps_through_trees(const Branches& branches, std::span<const int64_t> roots) {
  std::vector<bool> seen(branches.size());
  int64_t steps = 0;
  for (const int64_t root : roots) {
    for (Shape level{root}; !level.empty(); ++steps) {
      Shape below;
      for (const int64_t node : level) {
        if (node < 0 || node >= std::ssize(branches) || seen[node]) continue;
        seen[node] = true;
        below.insert(below.end(), branches[node].begin(), branches[node].end());
      }
      level = std::move(below);
    }
  }
  return steps;
}

const Shape& per_node(const OpContext& context, std::string_view name, size_t nodes) {
  const Shape& list = context.attributes().integers(name);
  require(list.size() == nodes, "{} has {} entries for {} nodes", name, list.size(), nodes);
  return list;
}

Cost tree_ensemble_cost(const OpContext& context) {
  Branches branches(context.attributes().integers("nodes_featureids").size());
  for (const int side : {0, 1}) {
    const Shape& next = per_node(context, side == 0 ? "nodes_truenodeids" : "nodes_falsenodeids", branches.size());
    const Shape& is_leaf = per_node(context, side == 0 ? "nodes_trueleafs" : "nodes_falseleafs", branches.size());
    for (size_t i = 0; i < branches.size(); ++i) branches[i][side] = is_leaf[i] != 0 ? -1 : next[i];
  }
  return {
      .other_flops = sample_count(context) * steps_through_trees(branches, context.attributes().integers("tree_roots")),
      .params = attribute_elements(context, {"nodes_splits", "leaf_weights"})};
}

// The earlier operators list leaves among the nodes, and number the nodes within each tree.
Cost listed_trees_cost(const OpContext& context) {
  const std::vector<std::string>& modes = context.attributes().texts("nodes_modes");
  const Shape& trees = per_node(context, "nodes_treeids", modes.size());
  const Shape& ids = per_node(context, "nodes_nodeids", modes.size());
  std::map<std::pair<int64_t, int64_t>, int64_t> branch_named;
  Shape roots;
  for (int64_t i = 0; i < std::ssize(modes); ++i) {
    if (modes[i] != "LEAF") branch_named[{trees[i], ids[i]}] = i;
    if (i == 0 || trees[i] != trees[i - 1]) roots.push_back(modes[i] != "LEAF" ? i : -1);
  }
  Branches branches(modes.size());
  for (const int side : {0, 1}) {
    const Shape& next = per_node(context, side == 0 ? "nodes_truenodeids" : "nodes_falsenodeids", modes.size());
    for (size_t i = 0; i < modes.size(); ++i) {
      const auto found = branch_named.find({trees[i], next[i]});
      branches[i][side] = found != branch_named.end() ? found->second : -1;
    }
  }
  const int64_t weights =
      attribute_elements(context, {"class_weights", "class_weights_as_tensor", "target_weights",
                                   "target_weights_as_tensor", "base_values", "base_values_as_tensor"});
  return {.other_flops = sample_count(context) * steps_through_trees(branches, roots),
          .params = checked_add(std::ssize(branch_named), weights)};
}

}  // namespace

void add_classical_operators(OperatorTable& table) {
  table.add({kOnnxMl, "ArrayFeatureExtractor", 1, 2, 1, feature_extractor_shape, moves_selection, inputs_at(1)});
  table.add({kOnnxMl, "Binarizer", 1, 1, 1, same_shape, flops_per_output(1)});
  table.add({kOnnxMl, "CastMap", 1, 1, 1, cast_map_shape, moves_data});
  table.add({kOnnxMl, "CategoryMapper", 1, 1, 1, label_encoder_shape, moves_data});
  table.add({kOnnxMl, "DictVectorizer", 1, 1, 1, dict_vectorizer_shape, moves_data});
  table.add({kOnnxMl, "FeatureVectorizer", 1, {1, Arity::kAny}, 1, feature_vectorizer_shape, moves_data});
  table.add({kOnnxMl, "Imputer", 1, 1, 1, same_shape, flops_per_output(1)});
  table.add({kOnnxMl, "LabelEncoder", 1, 1, 1, label_encoder_shape, moves_data});
  table.add({kOnnxMl, "Normalizer", 1, 1, 1, float_features_shape, flops_per_output(3)});
  table.add({kOnnxMl, "OneHotEncoder", 1, 1, 1, one_hot_encoder_shape, moves_data});
  table.add({kOnnxMl, "Scaler", 1, 1, 1, float_features_shape, scaler_cost});
  table.add({kOnnxMl, "ZipMap", 1, 1, 1, zip_map_shape, moves_data});
  table.add({kOnnxMl, "LinearClassifier", 1, 1, 2, classifier_shape, linear_model_cost});
  table.add({kOnnxMl, "LinearRegressor", 1, 1, 1, regressor_shape("targets"), linear_model_cost});
  table.add({kOnnxMl, "SVMClassifier", 1, 1, 2, svm_classifier_shape, linear_model_cost});
  table.add({kOnnxMl, "SVMRegressor", 1, 1, 1, regressor_shape("targets"), linear_model_cost});
  table.add({kOnnxMl, "TreeEnsemble", 5, 1, 1, tree_ensemble_shape, tree_ensemble_cost});
  table.add({kOnnxMl, "TreeEnsembleClassifier", 1, 1, 2, classifier_shape, listed_trees_cost});
  table.add({kOnnxMl, "TreeEnsembleRegressor", 1, 1, 1, regressor_shape("n_targets"), listed_trees_cost});
}

}  // namespace onnxscope
