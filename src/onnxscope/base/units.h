#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Figures as people read them: to three digits, with a unit.
namespace onnxscope {

std::string count_text(int64_t count);                      // "4.09 G"
std::string bytes_text(int64_t bytes);                      // "97.5 MiB"
std::string time_text(double microseconds);                 // "1.25 ms"
std::string percent_text(double fraction);                  // "12.5%"
std::string number_text(double value);                      // "12.5"
std::string digits_text(int64_t count);                     // "4,089,184,256"
std::string counted(int64_t count, std::string_view noun);  // "1 node", "1,200 nodes"

}  // namespace onnxscope
