#include "onnxscope/format/attribute_kinds.h"

#include "onnxscope/format/reflection.h"
#include "onnxscope/format/schema.h"

namespace onnxscope {

std::vector<AttributeType> held_types(const AttributeProto& attribute) {
  const Schema& schema = schema_of(attribute.kind());
  std::vector<AttributeType> types;
  for (const AttributeKind& row : kAttributeKinds) {
    if (count_of(attribute, *schema.find(row.single_field)) > 0) types.push_back(row.single);
    if (count_of(attribute, *schema.find(row.list_field)) > 0) types.push_back(row.list);
  }
  return types;
}

}  // namespace onnxscope
