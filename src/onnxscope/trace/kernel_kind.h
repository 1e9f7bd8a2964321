#pragma once

#include <cstdint>

namespace onnxscope {

enum class DeviceKind : uint8_t { kCpu, kGpu };  // the latter stands for any accelerator

// Why an engine added a kernel whose output holds the values of its input.
enum class Conversion : uint8_t {
  kNone,
  kReorder,    // into or out of a layout of the engine's own
  kTransfer,   // between the host and a device
  kPrecision,  // to a type that the device can compute in, or back
};

// What a kernel's time is the time of.
enum class TimeSource : uint8_t {
  kHost,
  kDevice,  // that its device events cover
  kLaunch,  // handing work to a device that reported nothing: no rate follows from it
};

}  // namespace onnxscope
