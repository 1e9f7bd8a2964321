#pragma once

// Comes before any of Highway's headers. Every target compiles a file once more, so only those that pay are kept:
// AVX2 and AVX-512 on x86, NEON on Arm, and the portable fallback.
#ifdef __aarch64__
#define HWY_DISABLED_TARGETS (HWY_NEON - 1)
#else
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#endif
