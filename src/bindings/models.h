#pragma once

#include <memory>
#include <optional>

#include "bindings/bindings.h"
#include "onnxscope/base/file.h"
#include "onnxscope/format/messages.h"

namespace onnxscope::python {

struct ModelArgument {
  std::shared_ptr<const ModelProto> model;  // private to the caller, so it may be read without the GIL
  std::optional<Path> path;
};

// From a path (as by map_model), bytes, our ModelProto or the onnx package's. Call it with the GIL.
ModelArgument model_argument(nb::handle model);

// Our message itself, or a conversion of the onnx package's. Python may change it whenever the GIL is free.
// Raises TypeError for anything else.
std::shared_ptr<const Message> message_from(nb::handle object, MessageKind kind);

template <class T>
std::shared_ptr<const T> message_from(nb::handle object) {
  return std::static_pointer_cast<const T>(message_from(object, T::kKind));
}

// One of our own messages, to be changed in place.
Message& edited(nb::handle object, MessageKind kind);

template <class T>
T& edited(nb::handle object) {
  return static_cast<T&>(edited(object, T::kKind));
}

// Hands a message to Python, which will edit it in place.
nb::object to_python(MessagePtr message);

// From a str, bytes or os.PathLike.
Path path_from(nb::handle path);

}  // namespace onnxscope::python
