#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/os/output_path.h"
#include "onnxscope/base/os/temporary_folder.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/narrow_float.h"
#include "onnxscope/format/reflection.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/schema.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/format/wire_reader.h"
#include "onnxscope/format/wire_writer.h"
#include "onnxscope/graph/tensor_file.h"

namespace onnxscope {
namespace {

using namespace std::string_literals;

TEST(Schema, IsInTheOrderOfKindsAndEveryScalarHasAMark) {
  for (int i = 0; i < kMessageKindCount; ++i) {
    const MessagePtr message = make_message(static_cast<MessageKind>(i));
    ASSERT_EQ(static_cast<int>(message->kind()), i);
    for (const Field& field : schema_of(message->kind()).fields) {
      field.visit(*message, [&]<class T>(T& member) {
        const auto offset = reinterpret_cast<char*>(&member) - reinterpret_cast<char*>(message.get());
        EXPECT_TRUE(!Scalar<T> || offset < Message::kMarkedBytes) << field.name;
      });
    }
  }
}

TEST(Message, AZeroIsWrittenOnlyWhenSet) {
  TensorShapeProto::Dimension dim;
  EXPECT_EQ(serialize(dim).text(), "");
  dim.set(dim.dim_value, 0);
  EXPECT_EQ(serialize(dim).text(), "\x08\x00"s);
  dim.reset(dim.dim_value);
  dim.dim_param = "n";
  EXPECT_EQ(serialize(dim).text(), "\x12\x01n");
}

TEST(Message, ACopyIsDeepButSharesPayloads) {
  ModelProto model;
  model.graph.edit().initializer.add().raw_data = Bytes::from_string("weights");
  ModelProto copy = model;
  EXPECT_TRUE(equal_messages(model, copy));
  copy.graph.edit().initializer[0].name = "w";
  EXPECT_EQ(model.graph->initializer[0].name, "");
  EXPECT_EQ(copy.graph->initializer[0].raw_data.data(), model.graph->initializer[0].raw_data.data());
}

TEST(Message, FloatsAreParsedInPlace) {
  const Bytes encoded = Bytes::from_string("\x10\x01\x22\x04\x00\x00\x80\x3f"s);
  TensorProto tensor;
  parse_message(encoded, tensor);
  EXPECT_EQ(tensor.float_data[0], 1.0F);
  EXPECT_EQ(tensor_bytes(tensor).data(), encoded.data() + 4);
}

TEST(SaveModel, ReplacesTheFilesThatItIsMappedFrom) {
  const Path folder = Path(testing::TempDir()) / "onnxscope-save-model";
  std::filesystem::create_directories(folder);
  const std::string weights(100'000, 'w');
  ModelProto model;
  model.graph.edit().initializer.add().raw_data = Bytes::from_string(weights);
  save_model(model, folder / "m.onnx", {.external_data = true});
  const auto mapped = map_model(folder / "m.onnx");
  save_model(*mapped, folder / "m.onnx", {.external_data = true});
  EXPECT_EQ(mapped->graph->initializer[0].raw_data.text(), weights);
  EXPECT_EQ(load_model(folder / "m.onnx")->graph->initializer[0].raw_data.text(), weights);

  std::filesystem::remove(folder / "m.onnx.data");
  EXPECT_FALSE(is_loaded(map_model(folder / "m.onnx")->graph->initializer[0]));
  EXPECT_THROW(load_model(folder / "m.onnx"), Error);
  EXPECT_EQ(std::filesystem::remove_all(folder), 2);
}

TEST(FilesOfModel, AreItselfAndEachShardAndNoneMayBeAnOutput) {
  const TemporaryFolder temporary;
  const Path folder = std::filesystem::canonical(temporary.path());
  ModelProto model;
  for (const char* name : {"a", "b", "c"}) {
    TensorProto& tensor = model.graph.edit().initializer.add();
    tensor.name = name;
    tensor.data_type = static_cast<int32_t>(DataType::kUint8);
    tensor.raw_data = Bytes::from_string(std::string(2000, 'w'));
  }
  for (const char* name : {"m.onnx", "m.onnxtxt"}) {
    save_model(model, folder / name, {.location = "w", .max_external_file_size = 4000});
    EXPECT_EQ(files_of_model(folder / name), (std::vector{folder / name, folder / "w", folder / "w.1"}));
  }
  for (const Path& other : {folder / "w", folder / "absent", folder, Path("/dev/null")})
    EXPECT_EQ(files_of_model(other), std::vector{other});

  const std::vector<Path> inputs = files_of_model(folder / "m.onnx");
  std::filesystem::create_symlink("w.1", folder / "link");
  for (const Path& bad : {folder / "m.onnx", folder / "link", folder / "absent/new", folder, Path()})
    EXPECT_THROW(check_output_path(bad, inputs), Error) << bad;
  for (const Path& good : {folder / "new", folder / "m.onnxtxt", Path("-"), Path("/dev/null")})
    EXPECT_NO_THROW(check_output_path(good, inputs)) << good;
}

TEST(Npy, EachPartOfAComplexNumberHasItsOwnByteOrder) {
  const std::string header = "{'descr': '>c8', 'fortran_order': False, 'shape': (1,), }\n";
  const Tensor tensor = parse_npy(Bytes::from_string("\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' +
                                                     header + "\x3f\x80\0\0\xc0\0\0\0"s));
  EXPECT_EQ(tensor.type(), DataType::kComplex64);
  EXPECT_EQ(tensor.data<float>()[0], 1.0F);
  EXPECT_EQ(tensor.data<float>()[1], -2.0F);
}

// The largest and smallest values are those in ONNX's tables of these types.
TEST(NarrowFloat, EveryCodeComesBackAndTheEndsAreRight) {
  struct Case {
    DataType type;
    float largest, smallest;
  };
  for (const auto [type, largest, smallest] : {Case{DataType::kFloat8E4M3FN, 448, 0x1p-9},
                                               {DataType::kFloat8E4M3FNUZ, 240, 0x1p-10},
                                               {DataType::kFloat8E5M2, 57344, 0x1p-16},
                                               {DataType::kFloat8E5M2FNUZ, 57344, 0x1p-17},
                                               {DataType::kFloat6E2M3, 7.5, 0.125},
                                               {DataType::kFloat6E3M2, 28, 0.0625},
                                               {DataType::kFloat4E2M1, 6, 0.5}}) {
    EXPECT_EQ(decode_narrow_float(type, encode_narrow_float(type, 1e30, true)), largest);
    EXPECT_EQ(decode_narrow_float(type, 1), smallest);
    EXPECT_EQ(encode_narrow_float(type, 0.5 * smallest), 0);
    EXPECT_EQ(encode_narrow_float(type, 1.5 * smallest), 2);
    for (int code = 0; code < 1 << bit_width(type); ++code) {
      const float value = decode_narrow_float(type, code);
      EXPECT_TRUE(std::isnan(value) || encode_narrow_float(type, value) == code) << name_of(type) << " " << code;
    }
  }
}

TEST(NarrowFloat, TheQuickConversionsAgreeWithTheGeneralOnes) {
  for (uint32_t code = 0; code <= 0xffff; ++code) {
    const float half = decode_narrow_float(DataType::kFloat16, code);
    ASSERT_TRUE(std::isnan(half) ? std::isnan(float16_to_float(code)) : half == float16_to_float(code)) << code;
    const float brain = decode_narrow_float(DataType::kBfloat16, code);
    ASSERT_TRUE(std::isnan(brain) ? std::isnan(bfloat16_to_float(code)) : brain == bfloat16_to_float(code)) << code;
    for (const uint32_t low : {0x0000, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0xf000}) {
      const auto value = std::bit_cast<float>(code << 16 | low);
      ASSERT_EQ(float_to_float16(value), encode_narrow_float(DataType::kFloat16, value)) << value;
      ASSERT_EQ(float_to_bfloat16(value), encode_narrow_float(DataType::kBfloat16, value)) << value;
    }
  }
}

}  // namespace
}  // namespace onnxscope
