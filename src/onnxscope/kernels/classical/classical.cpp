// The preprocessing operators of ai.onnx.ml.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "onnxscope/kernels/classical/scores.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/movement/indexing.h"
#include "onnxscope/kernels/real_kernel.h"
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
  require_sample_type(setup);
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

// Where a key is listed twice, the last one counts.
template <class Key>
std::unordered_map<Key, int64_t> positions_of(std::span<const Key> keys) {
  std::unordered_map<Key, int64_t> positions;
  for (int64_t i = 0; i < std::ssize(keys); ++i) positions[keys[i]] = i;
  return positions;
}

// Numbers as int64, of which `of_real` makes those for real numbers. Strings stay as they are.
Tensor as_keys(const Tensor& x, int64_t (*of_real)(double)) {
  if (x.type() == DataType::kString) return x;
  if (!is_floating(x.type())) return convert(x, DataType::kInt64);
  const Tensor reals = convert(x, DataType::kFloat64);
  Tensor keys(DataType::kInt64, x.shape());
  std::transform(reals.data<double>(), reals.data<double>() + x.size(), keys.mutable_data<int64_t>(), of_real);
  return keys;
}

// NaN finds NaN, and the two zeros are one key.
int64_t exact_key(double real) {
  return std::bit_cast<int64_t>(std::isnan(real) ? std::numeric_limits<double>::quiet_NaN() : real + 0.0);
}

// What int64 cannot hold, NaN above all, must not pass for 0.
int64_t truncated_key(double real) { return std::abs(real) < 0x1p63 ? static_cast<int64_t>(real) : INT64_MIN; }

template <class Key>
Kernel lookup_by(const Tensor& keys, const Tensor& values, const Tensor& fallback) {
  return [position_of = positions_of(std::span(keys.data<Key>(), keys.size())), values, fallback](KernelCall& call) {
    const Tensor sought = as_keys(call.input(0), exact_key);
    broadcast_into(fallback, call.output(0));
    const Copier copy(values, call.output(0));
    for (int64_t i = 0; i < sought.size(); ++i) {
      if (const auto found = position_of.find(sought.data<Key>()[i]); found != position_of.end())
        copy(i, found->second);
    }
  };
}

Kernel label_lookup(const KernelSetup& setup, const Tensor& keys, const Tensor& values) {
  require(keys.size() == values.size(), "there are {} keys for {} values", keys.size(), values.size());
  const auto lookup = setup.type(0) == DataType::kString ? lookup_by<std::string> : lookup_by<int64_t>;
  return lookup(as_keys(convert(keys, setup.type(0)), exact_key), values,
                default_label(setup.attributes(), values.type()));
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

template <class Key>
Kernel one_hot_encoder(const KernelSetup& setup, const std::vector<Key>& categories) {
  require(!categories.empty(), "no categories are listed for an input of {}", name_of(setup.type(0)));
  return [position_of = positions_of<Key>(categories),
          allows_unknown = setup.attributes().flag("zeros", true)](KernelCall& call) {
    const Tensor sought = as_keys(call.input(0), truncated_key);
    const int64_t width = call.output(0).dim(-1);
    for_sample_blocks("one-hot encoder", sought.size(), width + 16, [&](int64_t first, int64_t count) {
      float* row = output_floats(call, 0) + first * width;
      std::fill_n(row, count * width, 0);
      for (const Key& key : std::span(sought.data<Key>() + first, count)) {
        const auto found = position_of.find(key);
        if (found != position_of.end()) row[found->second] = 1;
        require(allows_unknown || found != position_of.end(), "'{}' is not one of the categories", key);
        row += width;
      }
    });
  };
}

Kernel make_one_hot_encoder(KernelSetup& setup) {
  const Shape& integers = setup.attributes().integers("cats_int64s");
  const std::vector<std::string>& texts = setup.attributes().texts("cats_strings");
  require(integers.empty() || texts.empty(), "only one of cats_int64s and cats_strings may list the categories");
  if (setup.type(0) == DataType::kString) return one_hot_encoder(setup, texts);
  require_sample_type(setup);
  return one_hot_encoder(setup, integers);
}

// Each input is cut to its stated width, or padded to it with zeros.
Kernel make_feature_vectorizer(KernelSetup& setup) {
  for (int i = 0; i < setup.input_count(); ++i) require_sample_type(setup, i);
  return [widths = setup.attributes().integers("inputdimensions")](KernelCall& call) {
    if (call.output(0).size() == 0) return;
    const int64_t samples = call.output(0).dim(0), stride = call.output(0).dim(1);
    float* columns = output_floats(call, 0);
    for (int i = 0; i < call.input_count(); columns += widths[i++]) {
      const Tensor x = convert(call.input(i), DataType::kFloat32);
      const int64_t given = x.size() / samples, kept = std::min(given, widths[i]);
      for_sample_blocks("feature vectorizer", samples, widths[i], [&](int64_t first, int64_t count) {
        for (int64_t row = first; row < first + count; ++row)
          std::fill_n(std::copy_n(x.data<float>() + row * given, kept, columns + row * stride), widths[i] - kept, 0);
      });
    }
  };
}

}  // namespace

void add_classical_kernels(KernelTable& table) {
  table.add({kOnnxMl, "ArrayFeatureExtractor", make_feature_extractor});
  table.add({kOnnxMl, "Binarizer", make_binarizer});
  table.add({kOnnxMl, "CategoryMapper", make_category_mapper});
  table.add({kOnnxMl, "FeatureVectorizer", make_feature_vectorizer});
  table.add({kOnnxMl, "Imputer", make_imputer});
  table.add({kOnnxMl, "LabelEncoder", make_label_encoder});
  table.add({kOnnxMl, "Normalizer", make_normalizer});
  table.add({kOnnxMl, "OneHotEncoder", make_one_hot_encoder});
  table.add({kOnnxMl, "Scaler", make_scaler});
}

}  // namespace onnxscope
