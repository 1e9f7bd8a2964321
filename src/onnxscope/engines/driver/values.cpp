#include "onnxscope/engines/driver/values.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "onnxscope/base/os/input_file.h"

namespace onnxscope {
namespace {

void send_tensor(JsonWriter& json, const Tensor& tensor, const Path& file) {
  json.object([&] {
    json.member("dtype", name_of(tensor.type()));
    json.member("shape", tensor.shape());
    if (tensor.type() == DataType::kString)
      return json.member("strings",
                         std::vector(tensor.data<std::string>(), tensor.data<std::string>() + tensor.size()));
    write_file(file, tensor.bytes().text());
    json.member("onnx_type", static_cast<int>(tensor.type()));
    json.member("bits", bit_width(tensor.type()));
    json.member("file", file.filename().native());
  });
}

Tensor receive_tensor(simdjson::dom::element described, const Path& folder) {
  const auto dtype = answer_as<std::string_view>(described["dtype"]);
  const std::optional<DataType> type = data_type_named(dtype);
  if (!type) unsupported("an output has the type {}, which ONNX lacks", dtype);
  Shape shape;
  for (const auto size : answer_as<simdjson::dom::array>(described["shape"])) shape.push_back(answer_as<int64_t>(size));
  Tensor tensor(*type, std::move(shape));
  if (*type == DataType::kString) {
    const auto strings = answer_as<simdjson::dom::array>(described["strings"]);
    auto next = strings.begin();
    for (int64_t i = 0; i < tensor.size() && next != strings.end(); ++i, ++next)
      tensor.mutable_data<std::string>()[i] = answer_as<std::string_view>(*next);
    return tensor;
  }
  const Path file = folder / answer_as<std::string_view>(described["file"]);
  InputFile(file).read_at(0, {tensor.mutable_data(), tensor.bytes().size()});
  std::error_code harmless;
  std::filesystem::remove(file, harmless);
  return tensor;
}

}  // namespace

void send_values(JsonWriter& json, const NamedValues& values, const Path& folder, std::string_view label) {
  int64_t files = 0;
  const auto send = [&](const Tensor& tensor) {
    send_tensor(json, tensor, folder / fmt::format("{}-{}", label, files++));
  };
  json.object([&] {
    for (const auto& entry : values) {
      const Datum& datum = entry.second;
      if (datum.kind == Datum::Kind::kNone) continue;
      json.key(entry.first);
      datum.kind == Datum::Kind::kTensor ? send(datum.tensor)
                                         : json.list([&] { std::ranges::for_each(datum.sequence, send); });
    }
  });
}

Datum receive_value(simdjson::dom::element described, const Path& folder) {
  if (described.is_null()) return {};
  if (!described.is_array()) return receive_tensor(described, folder);
  std::vector<Tensor> items;
  for (const auto item : answer_as<simdjson::dom::array>(described)) items.push_back(receive_tensor(item, folder));
  return items;
}

}  // namespace onnxscope
