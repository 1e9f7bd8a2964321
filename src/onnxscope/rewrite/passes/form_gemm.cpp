#include <utility>

#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/rounding.h"
#include "onnxscope/rewrite/passes/support.h"

// A product of two matrices takes in the Add after it, and the Transposes before it.
namespace onnxscope {
namespace {

constexpr int kGemmWithoutAddend = 11;

// Engines' Gemm kernels take only floats.
bool is_matrix_product(const Editor& editor, const Node& node) {
  if (!node.is("MatMul") && !node.is("Gemm")) return false;
  const DataType type = editor.fact(node.outputs[0]).type;
  return (is_fusable_float(type) || type == DataType::kFloat64) && editor.rank(node.inputs[0]) == 2 &&
         editor.rank(node.inputs[1]) == 2 && !editor.takes_dequantized(node) && editor.offers("Gemm", 7, node);
}

bool take_addend(Editor& editor, const Node& sum) {
  for (const ValueId result : sum.inputs) {
    const Node* product = editor.private_producer(result);
    if (product == nullptr || !is_matrix_product(editor, *product) || product->has_input(2)) continue;
    if (!have_same_shape(editor, result, sum.outputs[0]) || editor.takes_dequantized(sum)) continue;
    Node gemm = Editor::node_like(*product, "Gemm", {product->inputs[0], product->inputs[1], other_input(sum, result)});
    std::erase_if(gemm.attributes, [](const Attribute& attribute) { return attribute.name == "beta"; });
    editor.replace(sum, std::move(gemm));
    return true;
  }
  return false;
}

bool take_transposes(Editor& editor, const Node& product) {
  if (product.is("MatMul") && product.opset < kGemmWithoutAddend) return false;
  Node gemm = Editor::node_like(product, "Gemm", product.inputs);
  for (const size_t side : {0, 1}) {
    const Node* transpose = editor.producer_of_type(product.inputs[side], "Transpose");
    if (transpose == nullptr || permutation_of(editor, *transpose) != Shape{1, 0} ||
        editor.takes_dequantized(*transpose))
      continue;
    const std::string_view flag = side == 0 ? "transA" : "transB";
    gemm.inputs[side] = transpose->inputs[0];
    editor.set_attribute(gemm, flag, AttributeType::kInt).i = Attributes(product).flag(flag) ? 0 : 1;
  }
  if (gemm.inputs == product.inputs) return false;
  editor.replace(product, std::move(gemm));
  return true;
}

}  // namespace

int64_t form_gemm(Editor& editor) {
  return edit_where_rounding_is_harmless(editor, [&](const Node& node) {
    return node.is("Add") ? take_addend(editor, node)
                          : is_matrix_product(editor, node) && take_transposes(editor, node);
  });
}

}  // namespace onnxscope
