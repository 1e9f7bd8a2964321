#include "onnxscope/base/os/folder_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/os/descriptor.h"
#include "onnxscope/base/os/file_stamp.h"

namespace onnxscope {
namespace {

constexpr std::chrono::microseconds kFirstPause{50}, kLongestPause{10'000};

enum class LockOutcome { kTaken, kBusy, kUnavailable };

// A lock of flock's belongs to a descriptor, and lasts while any copy of that is open. A forked child would thus keep
// its parent's locks after the parent was killed. So they are all listed here, and the child closes its copies.
class HeldLocks {
 public:
  LockOutcome try_take(const FolderLock* owner, const Path& folder, int operation) {
    const std::scoped_lock no_fork(mutex_);
    Descriptor descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status {};
    if (!descriptor || fstat(descriptor.get(), &status) != 0) return LockOutcome::kUnavailable;
    const FileId id{static_cast<uint64_t>(status.st_dev), status.st_ino};
    Held lock{std::move(descriptor), id, std::this_thread::get_id()};
    if (flock(lock.descriptor.get(), operation | LOCK_NB) != 0)
      return errno == EWOULDBLOCK && !waits_for_itself(lock) ? LockOutcome::kBusy : LockOutcome::kUnavailable;
    held_.emplace(owner, std::move(lock));
    return LockOutcome::kTaken;
  }

  void release(const FolderLock* owner) {
    const std::scoped_lock no_fork(mutex_);
    held_.erase(owner);
  }

  void before_fork() { mutex_.lock(); }

  void after_fork(bool in_child) {
    if (in_child) held_.clear();
    mutex_.unlock();
  }

 private:
  struct Held {
    Descriptor descriptor;
    FileId folder;
    std::thread::id thread;
  };

  // As a Python signal handler would, that saves in the middle of a load.
  bool waits_for_itself(const Held& wanted) const {
    return std::ranges::any_of(held_, [&](const auto& entry) {
      return entry.second.thread == wanted.thread && entry.second.folder == wanted.folder;
    });
  }

  std::mutex mutex_;
  std::map<const FolderLock*, Held> held_;
};

// Made before any thread can fork, and never destroyed, since one may still be saving at exit.
HeldLocks& held_locks = []() -> HeldLocks& {
  auto* locks = new HeldLocks;
  pthread_atfork([] { held_locks.before_fork(); }, [] { held_locks.after_fork(false); },
                 [] { held_locks.after_fork(true); });
  return *locks;
}();

}  // namespace

// Polls, because a signal would wake only one of the threads that sleep in flock.
FolderLock::FolderLock(const Path& folder, Mode mode) {
  for (auto pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    const LockOutcome outcome = held_locks.try_take(this, folder, mode == Mode::kExclusive ? LOCK_EX : LOCK_SH);
    is_held_ = outcome == LockOutcome::kTaken;
    if (outcome != LockOutcome::kBusy || mode == Mode::kSharedIfFree) return;
    check_interrupt();
    std::this_thread::sleep_for(pause);
  }
}

FolderLock::~FolderLock() { held_locks.release(this); }

}  // namespace onnxscope
