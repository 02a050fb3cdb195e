// What it costs to judge a quantised matmul, as a share of an f32 one of its size: the fills, the
// budget and the exact probe, without any kernel. It prints Markdown.
#include <fmt/format.h>

#include "cases/read_case.h"
#include "workload.h"

namespace ulpgate {
namespace {

// Each has its tensors' keys, in the sizes M, K and N.
const std::vector<std::pair<std::string, std::string>> forms = {
    {"f32", R"("inputs": {"a": {"shape": ["M", "K"]}, "b": {"shape": ["K", "N"]}})"},
    {"int8 to i32", R"("outputs": {"y": {"dtype": "i32"}}, "inputs": {
        "a": {"shape": ["M", "K"], "dtype": "u8"}, "b": {"shape": ["K", "N"], "dtype": "i8"}})"},
    {"int8 by channel, to bf16", R"("outputs": {"y": {"dtype": "bf16"}}, "inputs": {
        "a": {"shape": ["M", "K"], "dtype": "i8", "scale": "r"}, "r": {"shape": ["M", 1]},
        "b": {"shape": ["K", "N"], "dtype": "i8", "scale": "s"}, "s": {"shape": [1, "N"]}})"},
    {"int8 by channel, to int8", R"("outputs": {"y": {"dtype": "i8", "scale": "t"}}, "inputs": {
        "a": {"shape": ["M", "K"], "dtype": "u8", "scale": "r", "zero_point": "z"},
        "r": {"shape": []}, "z": {"shape": [], "dtype": "u8"}, "t": {"shape": []},
        "b": {"shape": ["K", "N"], "dtype": "i8", "scale": "s"}, "s": {"shape": [1, "N"]}})"},
    {"fp8 by tensor, to bf16", R"("outputs": {"y": {"dtype": "bf16"}}, "inputs": {
        "a": {"shape": ["M", "K"], "dtype": "f8e4m3", "scale": "r"}, "r": {"shape": []},
        "b": {"shape": ["K", "N"], "dtype": "f8e4m3", "scale": "s"}, "s": {"shape": []}})"},
    {"fp8 in blocks, to bf16", R"("outputs": {"y": {"dtype": "bf16"}}, "inputs": {
        "a": {"shape": ["M", "K"], "dtype": "f8e4m3", "scale": "r"}, "r": {"shape": ["M", "K/128"]},
        "b": {"shape": ["K", "N"], "dtype": "f8e4m3", "scale": "s"}, "s": {"shape": ["K/128", "N/128"]}})"}};

Workload matmul(const std::string& keys, const Shape& sizes) {
  const std::string text =
      fmt::format(R"({{"name": "m", "op": "matmul", "sweep": {{"M": {}, "K": {}, "N": {}}}, {}}})",
                  sizes[0], sizes[1], sizes[2], keys);
  return {read_case(JsonNode::parse(text, "form"), "form"), Workload::Share::all};
}

void print_table() {
  fmt::print("| M, K, N |");
  for (size_t i = 1; i < forms.size(); ++i) fmt::print(" {} |", forms[i].first);
  fmt::print("\n|---|{}\n", join(Words(forms.size() - 1, "--:|"), ""));
  for (const Shape& sizes :
       std::vector<Shape>{{2048, 2048, 2048}, {512, 512, 512}, {64, 4096, 4096}, {1, 4096, 4096}}) {
    const Workload f32 = matmul(forms.front().second, sizes);
    fmt::print("| {}, {}, {} |", sizes[0], sizes[1], sizes[2]);
    for (size_t i = 1; i < forms.size(); ++i)
      fmt::print(" {:.2f} |", median_ratio(matmul(forms[i].second, sizes), f32));
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace ulpgate

int main() { ulpgate::print_table(); }
