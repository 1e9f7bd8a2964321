// Teaches onnxscope an operator of one's own, then counts, runs and profiles a model that uses it.

#include <onnxscope/onnxscope.h>

#include <cmath>
#include <iostream>

using namespace onnxscope;

namespace {

constexpr std::string_view kModel = R"(
  <ir_version: 10, opset_import: ["" : 21, "example" : 1]>
  layer (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] w = {1, 0, 0, 3}> {
    [product] p = MatMul(x, w)
    [clip] y = example.Softclip(p)
  })";

Kernel make_softclip(KernelSetup& setup) {
  setup.require_type(0, {DataType::kFloat32});
  return [](KernelCall& call) {
    const float* x = call.input(0).data<float>();
    float* y = call.output(0).mutable_data<float>();
    for (int64_t i = 0; i < call.input(0).size(); ++i) y[i] = x[i] / (1 + std::abs(x[i]));
  };
}

void demonstrate() {
  const auto model = std::make_shared<ModelProto>();
  parse_text(kModel, *model);
  const auto graph = std::make_shared<const Graph>(model);

  OperatorTable operators = OperatorTable::standard();
  operators.add({"example", "Softclip", 1, 1, 1, same_shape, flops_per_output(3)});
  const Report report = cost_report(analyze(graph, {.dims = {{"batch", 8}}}, operators), {});
  std::cout << render_terminal(report);

  KernelTable kernels = KernelTable::standard();
  kernels.add({"example", "Softclip", make_softclip});
  const ProfileOptions options{.inputs = {.dims = {{"batch", 4096}}}, .engine = "builtin", .kernels = &kernels};
  std::cout << '\n' << render_terminal(profile(graph, {}, options, operators));

  const RuntimeSession session(graph, {.operators = &operators, .kernels = &kernels});
  const Tensor x = Tensor::from_doubles(std::vector{1.0, 1.0}, {1, 2});
  const Tensor y = session.run({{"x", x}}).front().tensor;
  std::cout << "y = " << y.double_at(0) << ", " << y.double_at(1) << '\n';
}

}  // namespace

int main() {
  try {
    demonstrate();
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
