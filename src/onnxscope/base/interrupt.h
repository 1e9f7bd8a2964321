#pragma once

namespace onnxscope {

// Long work calls this between its steps. It throws ErrorKind::kInterrupted once the user has pressed Ctrl-C.
void check_interrupt();

// How check_interrupt learns of Ctrl-C: each front installs its own. The poll may be called from any thread.
void set_interrupt_poll(bool (*poll)());

}  // namespace onnxscope
