// Uses the names that came with `check`. Like first_release.cpp, it must never change.

#include <onnxscope/onnxscope.h>

using namespace onnxscope;

int main() {
  ModelProto model;
  parse_text(
      R"(<ir_version: 10, opset_import: ["" : 21]> g (float[2] x, int64[2] n) => (float[2] y) { y = Add(x, n) })",
      model);
  const Report report = check(model, {});
  const LoadOptions as_json{.format = ModelFormat::kJson};
  const auto read = load_model(Bytes::from_string(R"({"ir_version": "10", "graph": {}})"), {}, as_json);
  return report.problems.size() == 1 && report.problems[0].kind == "type-mismatch" && read->ir_version == 10 ? 0 : 1;
}
