#pragma once

#include "bindings/bindings.h"
#include "onnxscope/format/message.h"
#include "onnxscope/format/schema.h"

// Messages are classes of Python's C API rather than nanobind's: scripts read their fields in their innermost loops.
namespace onnxscope::python {

class LiveMessage;

// A Python object that can stand for one field of a message, and is that field's only such object while it lives.
class FieldView : public PyObject {
 public:
  FieldView(const FieldView&) = delete;
  FieldView& operator=(const FieldView&) = delete;

 protected:
  FieldView() = default;
  ~FieldView() { unlink(); }

  void link(LiveMessage& parent, const Field& field);
  void unlink();

  LiveMessage* parent_ = nullptr;  // a strong reference
  const Field* field_ = nullptr;

 private:
  friend class LiveMessage;
  FieldView* next_view_ = nullptr;
};

// A message as Python holds it. As in protobuf, reading an absent sub-message gives a placeholder, which is linked to
// its parent until the first write makes it present there.
class LiveMessage : public FieldView {
 public:
  // The one object for `message`, which lies `depth` messages deep.
  static nb::object wrap(MessagePtr message, int depth);
  // Raises TypeError for anything else.
  static LiveMessage& of(nb::handle object);
  static void deallocate(PyObject* object);

  const MessagePtr& shared();
  const Message& read() { return *shared(); }
  Message& edit();
  int depth() const { return depth_; }

  // The object for a sub-message or repeated field.
  nb::object view_of(const Field& field);

  // Objects that Python holds for the field keep its old contents.
  void clear(const Field& field);

  // Throws unless `message` would fit `levels` below this one.
  void check_room_for(const Message& message, int levels) const;

 private:
  friend class FieldView;
  LiveMessage(MessagePtr message, int depth);
  ~LiveMessage();

  FieldView* find_view(const Field& field) const;
  MessagePtr& slot_in_parent() const;

  MessagePtr message_;
  int depth_;
  FieldView* first_view_ = nullptr;
};

// A repeated field as Python holds it.
class LiveList : public FieldView {
 public:
  static nb::object make(LiveMessage& owner, const Field& field);
  static LiveList& of(nb::handle object);
  static void deallocate(PyObject* object);

  LiveMessage& owner() const { return *parent_; }
  const Field& field() const { return *field_; }

 private:
  LiveList(LiveMessage& owner, const Field& field) { link(owner, field); }
};

nb::handle message_class(MessageKind kind);
nb::handle list_class();

void add_message_methods(nb::handle type);
void bind_repeated_field(nb::module_& module);

// Sets Python's error for the exception being handled, as nanobind does for its own functions.
void translate_current_exception() noexcept;

// For the body of a function that Python's C API calls.
template <class Result, class Body>
Result guarded(Result on_error, const Body& body) noexcept {
  try {
    return body();
  } catch (...) {
    translate_current_exception();
    return on_error;
  }
}

template <class Function, class... Extra>
void add_method(nb::handle type, const char* name, Function function, const Extra&... extra) {
  nb::cpp_function_def(function, nb::scope(type), nb::name(name), nb::is_method(), extra...);
}

}  // namespace onnxscope::python
