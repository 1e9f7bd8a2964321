#pragma once

#include <span>

#include "onnxscope/advice/finding_search.h"

namespace onnxscope {

struct Analysis;

// device_findings.cpp
void find_provider_fallback(FindingSearch& search);
void find_expanded_operators(FindingSearch& search);
void find_emulated_float16(FindingSearch& search);
void find_layout_overhead(FindingSearch& search);

// graph_findings.cpp
void find_graph_faults(FindingSearch& search, const Analysis& analysis);
void find_unfused_patterns(FindingSearch& search, const Analysis& analysis);  // which the one above includes
void find_duplicate_weights(FindingSearch& search);

// number_findings.cpp
void find_quantized_in_float(FindingSearch& search, const Analysis& analysis);
void find_denormal_weights(FindingSearch& search, const Analysis& analysis);
void find_float_products(FindingSearch& search, const Analysis& analysis);

// thread_findings.cpp
void find_thread_faults(FindingSearch& search);

// roof_findings.cpp
void find_kernels_below_roof(FindingSearch& search);

// latency_findings.cpp
void find_slow_first_run(FindingSearch& search, const Report::Latency& latency);
void find_noisy_measurement(FindingSearch& search, const Report::Latency& latency);

// scaling_findings.cpp. `reports` has one for each point of the sweep in the last, which is the search's.
void find_scaling_faults(FindingSearch& search, std::span<const Report> reports);

// An engine's own remedy, to follow a general one.
inline std::string or_else(std::string_view remedy) { return remedy.empty() ? "" : ", or " + std::string(remedy); }

}  // namespace onnxscope
