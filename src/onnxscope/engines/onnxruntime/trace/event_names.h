#pragma once

#include <array>
#include <string_view>

// What onnxruntime calls its events.
namespace onnxscope::event_names {

inline constexpr std::string_view kRun = "model_run";
inline constexpr std::string_view kInitialization = "session_initialization";
inline constexpr std::string_view kTruncated = "profile_truncated";  // late releases mark the cap with it
inline constexpr std::string_view kExecutorSuffix = "Executor::Execute";

inline constexpr std::string_view kKernelSuffix = "_kernel_time";
inline constexpr std::string_view kFenceBeforeSuffix = "_fence_before";
inline constexpr std::string_view kFenceAfterSuffix = "_fence_after";

// The name of the node that an event belongs to: the event's own, without one suffix.
constexpr std::string_view node_of(std::string_view event) {
  for (const std::string_view suffix : std::array{kKernelSuffix, kFenceBeforeSuffix, kFenceAfterSuffix}) {
    if (event.ends_with(suffix)) return event.substr(0, event.size() - suffix.size());
  }
  return event;
}

}  // namespace onnxscope::event_names
