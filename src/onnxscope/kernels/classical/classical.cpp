// The preprocessing operators of ai.onnx.ml.

#include <algorithm>
#include <cmath>
#include <map>

#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/movement/indexing.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {
namespace {

Kernel make_feature_extractor(KernelSetup& setup) {
  setup.require_type(1, {DataType::kInt64});
  return [](KernelCall& call) {
    gather_slices(call.input(0), call.input(0).rank() - 1, call.input(1).to_ints(), call.output(0));
  };
}

// `transform` changes each row of features in place.
Kernel on_feature_rows(const KernelSetup& setup, std::function<void(std::span<double>)> transform) {
  setup.require_type(0, {DataType::kFloat32, DataType::kFloat64, DataType::kInt32, DataType::kInt64});
  return [transform = std::move(transform)](KernelCall& call) {
    Tensor features(DataType::kFloat64, call.input(0).shape());
    convert(call.input(0), features);
    const int64_t width = features.rank() > 0 ? features.dim(-1) : 1;
    for (int64_t first = 0; first < features.size(); first += width)
      transform(std::span(features.mutable_data<double>() + first, width));
    convert(features, call.output(0));
  };
}

// From a list with an entry for each feature, or one for all.
template <class T>
T for_feature(const std::vector<T>& list, size_t feature, size_t width) {
  require(list.size() == 1 || list.size() == width, "an attribute has {} entries for {} features", list.size(), width);
  return list[list.size() == 1 ? 0 : feature];
}

Kernel make_binarizer(KernelSetup& setup) {
  return on_feature_rows(setup, [threshold = setup.attributes().real("threshold", 0)](std::span<double> row) {
    for (double& x : row) x = x > threshold ? 1 : 0;
  });
}

Kernel make_scaler(KernelSetup& setup) {
  return on_feature_rows(setup, [offset = setup.attributes().reals("offset"),
                                 scale = setup.attributes().reals("scale")](std::span<double> row) {
    for (size_t i = 0; i < row.size(); ++i)
      row[i] = (row[i] - for_feature(offset, i, row.size())) * for_feature(scale, i, row.size());
  });
}

Kernel make_imputer(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  const double real = attributes.real("replaced_value_float", 0);
  const auto integer = static_cast<double>(attributes.integer("replaced_value_int64", 0));
  std::vector<double> values;
  for (const float value : attributes.reals("imputed_value_floats")) values.push_back(value);
  for (const int64_t value : attributes.integers("imputed_value_int64s")) values.push_back(static_cast<double>(value));
  return on_feature_rows(setup, [values, missing = is_floating(setup.type(0)) ? real : integer](std::span<double> row) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (std::isnan(missing) ? std::isnan(row[i]) : row[i] == missing) row[i] = for_feature(values, i, row.size());
    }
  });
}

Kernel make_normalizer(KernelSetup& setup) {
  enum Norm { kMax, kL1, kL2 };
  return on_feature_rows(setup, [kind = setup.attributes().choice("norm", {"MAX", "L1", "L2"})](std::span<double> row) {
    double norm = kind == kMax ? row.front() : 0;
    for (const double x : row) norm = kind == kMax ? std::max(norm, x) : norm + (kind == kL1 ? std::abs(x) : x * x);
    if (kind == kL2) norm = std::sqrt(norm);
    for (double& x : row) x = norm != 0 ? x / norm : x;
  });
}

// The attribute PREFIX_tensor, PREFIX_strings, PREFIX_floats or PREFIX_int64s, whichever suits the type.
Tensor listed_tensor(const Attributes& attributes, const std::string& prefix, DataType type) {
  if (attributes.has(prefix + "_tensor")) return attributes.tensor(prefix + "_tensor");
  if (type == DataType::kString) {
    const std::vector<std::string>& texts = attributes.texts(prefix + "_strings");
    Tensor tensor(type, {std::ssize(texts)});
    std::ranges::copy(texts, tensor.mutable_data<std::string>());
    return tensor;
  }
  if (is_floating(type)) {
    const std::vector<float>& reals = attributes.reals(prefix + "_floats");
    return Tensor::from_doubles(std::vector<double>(reals.begin(), reals.end()), {std::ssize(reals)});
  }
  const Shape& integers = attributes.integers(prefix + "_int64s");
  return Tensor::from_ints(integers, {std::ssize(integers)});
}

Tensor default_label(const Attributes& attributes, DataType type) {
  attributes.ignore({"default_string", "default_int64", "default_float"});
  if (attributes.has("default_tensor")) return convert(attributes.tensor("default_tensor").reshaped({}), type);
  if (is_floating(type)) return Tensor::from_doubles({{attributes.real("default_float", -0.0F)}}, {}, type);
  if (type != DataType::kString) return Tensor::from_ints({{attributes.integer("default_int64", -1)}}, {}, type);
  Tensor label(type, {});
  *label.mutable_data<std::string>() = attributes.text("default_string", "_Unused");
  return label;
}

// Keys are compared as text, so that one table serves every type and NaN finds NaN. The two zeros are one key.
Tensor key_texts(const Tensor& keys) {
  Tensor texts = convert(keys, DataType::kString);
  if (is_floating(keys.type()))
    std::ranges::replace(std::span(texts.mutable_data<std::string>(), texts.size()), std::string("-0"),
                         std::string("0"));
  return texts;
}

Kernel label_lookup(const KernelSetup& setup, const Tensor& keys, const Tensor& values) {
  require(keys.size() == values.size(), "there are {} keys for {} values", keys.size(), values.size());
  const Tensor names = key_texts(keys);
  std::map<std::string, int64_t> position_of;
  for (int64_t i = 0; i < names.size(); ++i) position_of[names.data<std::string>()[i]] = i;
  return [position_of, values, fallback = default_label(setup.attributes(), values.type())](KernelCall& call) {
    const Tensor sought = key_texts(call.input(0));
    broadcast_into(fallback, call.output(0));
    const Copier copy(values, call.output(0));
    for (int64_t i = 0; i < sought.size(); ++i) {
      if (const auto found = position_of.find(sought.data<std::string>()[i]); found != position_of.end())
        copy(i, found->second);
    }
  };
}

Kernel make_label_encoder(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  if (attributes.has("classes_strings")) unsupported("no kernel takes the attribute 'classes_strings'");
  const DataType type = attributes.has("values_strings")  ? DataType::kString
                        : attributes.has("values_floats") ? DataType::kFloat32
                                                          : DataType::kInt64;
  return label_lookup(setup, listed_tensor(attributes, "keys", setup.type(0)),
                      listed_tensor(attributes, "values", type));
}

Kernel make_category_mapper(KernelSetup& setup) {
  setup.require_type(0, {DataType::kString, DataType::kInt64});
  const DataType other = setup.type(0) == DataType::kString ? DataType::kInt64 : DataType::kString;
  return label_lookup(setup, listed_tensor(setup.attributes(), "cats", setup.type(0)),
                      listed_tensor(setup.attributes(), "cats", other));
}

}  // namespace

void add_classical_kernels(KernelTable& table) {
  table.add({kOnnxMl, "ArrayFeatureExtractor", make_feature_extractor});
  table.add({kOnnxMl, "Binarizer", make_binarizer});
  table.add({kOnnxMl, "CategoryMapper", make_category_mapper});
  table.add({kOnnxMl, "Imputer", make_imputer});
  table.add({kOnnxMl, "LabelEncoder", make_label_encoder});
  table.add({kOnnxMl, "Normalizer", make_normalizer});
  table.add({kOnnxMl, "Scaler", make_scaler});
}

}  // namespace onnxscope
