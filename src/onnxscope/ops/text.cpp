// Strings, and bytes that encode something else.

#include <algorithm>

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

void string_concat_shape(OpContext& context) { context.set_shape(0, broadcast(context.shape(0), context.shape(1))); }

void regex_match_shape(OpContext& context) {
  context.set_type(0, DataType::kBool);
  same_shape(context);
}

void tokens_shape(OpContext& context) {
  context.set_type(1, DataType::kInt64);
  Dims shape = context.shape(0);
  context.set_shape(1, shape);
  shape.push_back(context.data_dependent("tokens"));
  context.set_shape(0, std::move(shape));
}

// A list of strings, or a batch of lists.
Dims listed_shape(const OpContext& context) {
  const Dims& shape = context.shape_of_rank_at_least(0, 1);
  if (shape.size() > 2) fail("input 0 must have rank 1 or 2, but its shape is {}", text_of(shape));
  return shape;
}

void string_normalizer_shape(OpContext& context) {
  Dims shape = listed_shape(context);
  if (shape.size() == 2) shape[0] = agree(shape[0], 1, "the numbers of rows given and taken");
  shape.back() = max(shape.back(), 1);  // one empty string stands for none
  if (!context.attributes().texts("stopwords").empty()) shape.back() = context.data_dependent("words", shape.back());
  context.set_shape(0, std::move(shape));
}

void tf_idf_shape(OpContext& context) {
  context.set_type(0, DataType::kFloat32);
  Dims shape = listed_shape(context);
  const Shape& columns = context.attributes().integers("ngram_indexes");
  require(!columns.empty() && std::ranges::min(columns) >= 0, "ngram_indexes must list columns");
  shape.back() = Dim(std::ranges::max(columns)) + 1;
  context.set_shape(0, std::move(shape));
}

void image_decoder_shape(OpContext& context) {
  context.set_type(0, DataType::kUint8);
  const int channels = context.attributes().text("pixel_format", "RGB") == "Grayscale" ? 1 : 3;
  context.set_shape(0, {context.data_dependent("height"), context.data_dependent("width"), channels});
}

Cost tf_idf_cost(const OpContext& context) {
  const int64_t weights = std::ssize(context.attributes().reals("weights"));
  return {.other_flops = weights > 0 ? context.output_elements(0) : 0, .params = weights};
}

}  // namespace

void add_text_operators(OperatorTable& table) {
  table.add({kOnnx, "StringConcat", 20, 2, 1, string_concat_shape, moves_data});
  table.add({kOnnx, "RegexFullMatch", 20, 1, 1, regex_match_shape, moves_data});
  table.add({kOnnx, "StringSplit", 20, 1, 2, tokens_shape, moves_data});
  table.add({kMicrosoft, "Tokenizer", 1, 1, 1, tokens_shape, moves_data});
  table.add({kOnnx, "StringNormalizer", 10, 1, 1, string_normalizer_shape, moves_data});
  table.add({kOnnx, "TfIdfVectorizer", 9, 1, 1, tf_idf_shape, tf_idf_cost});
  table.add({kOnnx, "ImageDecoder", 20, 1, 1, image_decoder_shape, moves_data});
}

}  // namespace onnxscope
