// Uses the names that came with `rewrite`. Like first_release.cpp, it must never change.

#include <onnxscope/onnxscope.h>

using namespace onnxscope;

int main() {
  const auto model = std::make_shared<ModelProto>();
  parse_text(
      R"(<ir_version: 10, opset_import: ["" : 21]> g (float[N, 2] x, float[2, 2] w, float[2] b) => (float[N, 2] y)
                { product = MatMul(x, w) sum = Add(product, b) y = Identity(sum) })",
      *model);
  const RewriteOptions options{
      .passes = pass_names(), .skip = {"merge-nodes"}, .dims = {{"N", 3}}, .inline_functions = true};
  const Rewritten result = rewrite(model, options);
  const NodeProto& gemm = result.model->graph->node[0];
  const bool simplified = result.model->graph->node.size() == 1 && gemm.op_type == "Gemm" &&
                          result.counts.back().pass == "form-gemm" && result.counts.back().count == 1;
  const bool traced = gemm.metadata_props[0].key == kOriginsKey && result.origins.at(0).node == "y" &&
                      result.origins[0].sources == std::vector<std::string>{"product", "sum"};
  const bool cut = cut_model(model, {"product"}, {"sum"})->graph->node.size() == 1 &&
                   expose_tensors(model, {"product"})->graph->output.size() == 2;
  return simplified && traced && cut ? 0 : 1;
}
