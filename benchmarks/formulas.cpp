// What it costs to judge an op by its plain formula, as a multiple of its built-in reference: the
// budget alone, without fills or any kernel. It prints Markdown.
#include <fmt/format.h>

#include "cases/read_case.h"
#include "plain_formulas.h"
#include "workload.h"

namespace ulpgate {
namespace {

std::string softmax(int64_t rows, int64_t length) {
  return fmt::format(R"("op": "softmax", "inputs": {{"x": {{"shape": [{}, {}]}}}})", rows, length);
}

std::string layer_norm(int64_t rows, int64_t length) {
  return fmt::format(R"("op": "layer_norm", "inputs": {{"x": {{"shape": [{0}, {1}]}},
      "scale": {{"shape": [{1}]}}, "bias": {{"shape": [{1}]}}}})",
                     rows, length);
}

std::string attention(int64_t heads, int64_t groups, int64_t queries, int64_t keys, int64_t size,
                      bool causal) {
  return fmt::format(R"("op": "attention", "attrs": {{"is_causal": {5}}}, "inputs": {{
      "q": {{"shape": [1, {0}, {2}, {4}]}},
      "k": {{"shape": [1, {1}, {3}, {4}]}}, "v": {{"shape": [1, {1}, {3}, {4}]}}}})",
                     heads, groups, queries, keys, size, causal);
}

void print_table() {
  const std::vector<std::pair<std::string, std::string>> problems = {
      {"softmax, 4096 x 1024", softmax(4096, 1024)},
      {"softmax, 32 x 128256", softmax(32, 128256)},
      {"layer_norm, 4096 x 768", layer_norm(4096, 768)},
      {"layer_norm, 512 x 8192", layer_norm(512, 8192)},
      {"attention, 12 heads of 64, 512 tokens", attention(12, 12, 512, 512, 64, false)},
      {"causal attention, 8 heads of 128 in 2 groups, 512 tokens",
       attention(8, 2, 512, 512, 128, true)},
      {"decoding, 32 heads of 128 in 8 groups, 4096 keys", attention(32, 8, 1, 4096, 128, false)}};
  fmt::print("| problem | built in, CPU seconds | by formula, times that |\n|---|--:|--:|\n");
  for (const auto& [title, keys] : problems) {
    const Case source =
        read_case(JsonNode::parse(fmt::format(R"({{"name": "m", {}}})", keys), title), title);
    const Workload built_in(source, Workload::Share::budget);
    const double ratio =
        median_ratio({with_plain_formula(source), Workload::Share::budget}, built_in);
    fmt::print("| {} | {:.3f} | {:.2f} |\n", title, built_in.seconds_to_judge(), ratio);
  }
}

}  // namespace
}  // namespace ulpgate

int main() { ulpgate::print_table(); }
