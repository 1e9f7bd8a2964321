#include "bindings/messages/live_message.h"

#include <fmt/format.h>

#include <exception>
#include <new>
#include <unordered_map>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/format/reflection.h"

namespace onnxscope::python {
namespace {

// Guarded by the GIL, and never destroyed: Python may free objects after static destructors have run.
auto& live_messages = *new std::unordered_map<const Message*, LiveMessage*>();

void check_message_depth(int depth) {
  if (depth <= limits::kMessageDepth) return;
  fail(ErrorKind::kLimit, "messages would be nested more than {} deep", limits::kMessageDepth);
}

void* allocate_object(size_t size) {
  void* memory = PyObject_Malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

nb::object start_object(PyObject* object, nb::handle type) {
  return nb::steal(PyObject_Init(object, reinterpret_cast<PyTypeObject*>(type.ptr())));
}

void free_object(PyObject* object, PyTypeObject* type) {
  PyObject_Free(object);
  Py_DECREF(type);
}

}  // namespace

void FieldView::link(LiveMessage& parent, const Field& field) {
  nb::handle(&parent).inc_ref();
  parent_ = &parent;
  field_ = &field;
  next_view_ = std::exchange(parent.first_view_, this);
}

void FieldView::unlink() {
  if (parent_ == nullptr) return;
  FieldView** place = &parent_->first_view_;
  while (*place != this) place = &(*place)->next_view_;
  *place = next_view_;
  nb::handle(std::exchange(parent_, nullptr)).dec_ref();
}

LiveMessage::LiveMessage(MessagePtr message, int depth) : message_(std::move(message)), depth_(depth) {}

LiveMessage::~LiveMessage() { live_messages.erase(message_.get()); }

nb::object LiveMessage::wrap(MessagePtr message, int depth) {
  if (const auto found = live_messages.find(message.get()); found != live_messages.end())
    return nb::borrow(found->second);
  check_message_depth(depth);
  auto* live = new (allocate_object(sizeof(LiveMessage))) LiveMessage(std::move(message), depth);
  nb::object object = start_object(live, message_class(live->message_->kind()));
  live_messages.emplace(live->message_.get(), live);
  return object;
}

LiveMessage& LiveMessage::of(nb::handle object) {
  if (PyType_GetSlot(Py_TYPE(object.ptr()), Py_tp_dealloc) == reinterpret_cast<void*>(deallocate))
    return *static_cast<LiveMessage*>(object.ptr());
  throw nb::type_error(
      fmt::format("expected a message of onnxscope.onnx, not {}", nb::inst_name(object).c_str()).c_str());
}

void LiveMessage::deallocate(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  static_cast<LiveMessage*>(object)->~LiveMessage();
  free_object(object, type);
}

MessagePtr& LiveMessage::slot_in_parent() const { return field_->in<AnyChild>(*parent_->shared())->pointer; }

const MessagePtr& LiveMessage::shared() {
  if (parent_ != nullptr && slot_in_parent()) {  // a merge has filled the field since
    live_messages.erase(message_.get());
    message_ = slot_in_parent();
    live_messages.emplace(message_.get(), this);
    unlink();
  }
  return message_;
}

Message& LiveMessage::edit() {
  Message& message = *shared();
  if (parent_ != nullptr) {
    parent_->edit();
    for (const Field& other : schema_of(parent_->read().kind()).fields) {
      if (field_->in_oneof && other.in_oneof && count_of(parent_->read(), other) > 0) parent_->clear(other);
    }
    slot_in_parent() = message_;
    unlink();
  }
  return message;
}

FieldView* LiveMessage::find_view(const Field& field) const {
  FieldView* view = first_view_;
  while (view != nullptr && view->field_ != &field) view = view->next_view_;
  return view;
}

nb::object LiveMessage::view_of(const Field& field) {
  if (FieldView* view = find_view(field)) return nb::borrow(view);
  if (field.repeated) return LiveList::make(*this, field);
  if (const MessagePtr& child = field.in<AnyChild>(*shared())->pointer) return wrap(child, depth_ + 1);
  nb::object placeholder = wrap(make_message(field.message_kind), depth_ + 1);
  of(placeholder).link(*this, field);
  return placeholder;
}

void LiveMessage::clear(const Field& field) {
  Message& message = edit();
  if (FieldView* view = find_view(field)) {
    if (!field.repeated) static_cast<LiveMessage*>(view)->shared();
    view->unlink();
    if (field.repeated) {
      const nb::object heir = wrap(make_message(message.kind()), depth_);
      field.visit(message, [&]<class T>(T& member) { std::swap(member, *field.in<T>(of(heir).edit())); });
      view->link(of(heir), field);
    }
  }
  clear_field(message, field);
}

void LiveMessage::check_room_for(const Message& message, int levels) const {
  check_message_depth(depth_ + levels + nesting_depth(message) - 1);
}

nb::object LiveList::make(LiveMessage& owner, const Field& field) {
  return start_object(new (allocate_object(sizeof(LiveList))) LiveList(owner, field), list_class());
}

LiveList& LiveList::of(nb::handle object) {
  if (!object.type().is(list_class())) throw nb::type_error("expected a repeated field");
  return *static_cast<LiveList*>(object.ptr());
}

void LiveList::deallocate(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  static_cast<LiveList*>(object)->~LiveList();
  free_object(object, type);
}

void translate_current_exception() noexcept {
  const nb::object rethrow = nb::cpp_function([thrown = std::current_exception()] { std::rethrow_exception(thrown); });
  Py_XDECREF(PyObject_CallNoArgs(rethrow.ptr()));
}

}  // namespace onnxscope::python
