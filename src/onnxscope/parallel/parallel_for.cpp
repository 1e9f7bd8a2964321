#include "onnxscope/parallel/parallel_for.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/error.h"
#include "onnxscope/parallel/pool.h"
#include "onnxscope/parallel/shared_loop.h"

namespace onnxscope {
namespace {

thread_local int thread_limit = 0;
thread_local bool inside_loop = false;

class InsideLoop {
 public:
  InsideLoop() : outer_(inside_loop) { inside_loop = true; }
  ~InsideLoop() { inside_loop = outer_; }
  InsideLoop(const InsideLoop&) = delete;
  InsideLoop& operator=(const InsideLoop&) = delete;

 private:
  bool outer_;
};

}  // namespace

void parallel_for(std::string_view, int64_t iterations, int64_t grain, LoopBody body, std::source_location) {
  if (iterations <= 0) return;
  grain = std::max<int64_t>(grain, 1);
  const int threads = static_cast<int>(std::min<int64_t>(available_threads(), ceil_div(iterations, grain)));
  if (threads == 1) return body(0, iterations);
  SharedLoop loop(iterations, grain, threads);
  pool::run(threads, [&](int seat) {
    const InsideLoop inside;
    loop.work(seat, body);
  });
  loop.rethrow();
}

int available_threads() {
  if (inside_loop) return 1;
  return thread_limit > 0 ? thread_limit : pool::default_threads();
}

ThreadLimit::ThreadLimit(int threads) : previous_(thread_limit) {
  require(threads >= 0 && threads <= pool::kMostThreads, "the number of threads must be between 0 and {}, not {}",
          pool::kMostThreads, threads);
  thread_limit = threads;
}

ThreadLimit::~ThreadLimit() { thread_limit = previous_; }

}  // namespace onnxscope
