// Uses the names that came with `compare`. Like first_release.cpp, it must never change.

#include <onnxscope/onnxscope.h>

using namespace onnxscope;

int main() {
  const auto model_that = [](std::string_view does) {
    const auto model = std::make_shared<ModelProto>();
    parse_text(fmt::format(R"(<ir_version: 10, opset_import: ["" : 21]> g (float[2] x) => (y) {{ y = {}(x) }})", does),
               *model);
    return ComparedModel{
        .graph = std::make_shared<const Graph>(model), .path = {}, .operators = &OperatorTable::standard()};
  };
  const InputSample sample{.inputs = {{"x", Tensor::from_doubles(std::vector{3.0, -4.0}, {2})}}};
  const CompareOptions options{
      .data = {sample}, .engines = {"builtin"}, .threads = {1}, .tolerance = 0.5, .budget_s = 0.01, .timeout_s = 600};
  const Report report = compare({model_that("Identity"), model_that("Relu")}, options);
  const Report::Candidate& relu = report.candidates.at(1);
  const bool judged =
      relu.relative_error == 0.8 && !report.comparison->passed && report.candidates[0].verdict == ChangeVerdict::kSame;

  save_model(model_that("Relu").graph->model(), "relu.onnx");
  const Report profiled =
      profile(open_graph("relu.onnx"), {},
              {.engine = "builtin", .runs = 1, .data = sample, .timeout_s = 600, .kernels = &KernelTable::standard()});
  const Report::Kernel& kernel = profiled.kernels.at(0);
  const bool named = kernel.role == KernelRole::kCompute && kernel.basis == MatchBasis::kEngine &&
                     kernel.time_source == TimeSource::kHost && kernel.device == DeviceKind::kCpu &&
                     kernel.conversion == Conversion::kNone && kernel.bound != KernelBound::kCompute &&
                     Report::RemovedNode{.reason = RemovalReason::kFolded}.reason == "folded";
  try {
    load_samples("absent.npz");
  } catch (const Error& error) {
    return judged && named && error.kind() == ErrorKind::kSystem ? 0 : 1;
  }
  return 1;
}
