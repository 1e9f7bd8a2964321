#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace onnxscope {

template <class Signature>
class FunctionRef;

// A callable that is borrowed for the length of a call, and never allocates.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
    requires(std::is_invocable_r_v<Result, const Callable&, Args...> && !std::is_same_v<Callable, FunctionRef>)
  FunctionRef(const Callable& callable)
      : callable_(std::addressof(callable)), invoke_([](const void* erased, Args... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Args>(arguments)...);
        }) {}

  Result operator()(Args... arguments) const { return invoke_(callable_, std::forward<Args>(arguments)...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace onnxscope
