#pragma once

#include <string_view>

#include "onnxscope/base/file.h"

namespace onnxscope {

using ProcessId = int;  // or a thread's

ProcessId this_process();

// Empty where it is not set.
std::string_view environment_value(const char* name);

// Empty where the system does not tell.
Path own_executable();

// `reset` runs in the child of every later fork, which has none of the other threads.
void after_fork_in_child(void (*reset)());

// For a program's start. Ctrl-C and its kin then make check_interrupt throw, so that the work unwinds and tidies up
// after itself; a second one ends the process at once. A closed pipe and a full quota become errors of the write.
void catch_signals();
bool stop_was_requested();

}  // namespace onnxscope
