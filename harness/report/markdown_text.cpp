#include "report/markdown_text.h"

#include <algorithm>

#include "report/wording.h"

namespace ulpgate {

// In a code span nothing is markup, a link or a mention; only a table's bar needs care.
std::string code_cell(const std::string& text) {
  const std::string fence(std::ranges::count(text, '`') + 1, '`');
  return fmt::format("{0} {1} {0}", fence, join(split(clean_text(text), '|'), "\\|"));
}

void add_section(std::string& text, const std::string& title, const std::vector<Words>& entries,
                 size_t most) {
  if (entries.empty()) return;
  text += fmt::format("\n### {}\n\n", title);
  size_t shown = 0;
  for (const Words& entry : entries) {
    if (shown == most) break;
    // Indented, for no text can close such a block, as it could a fence.
    std::string block;
    for (const std::string& line : entry)
      block += (block.empty() ? "    " : "        ") + clean_text(line) + "\n";
    if (text.size() + block.size() > most_markdown_bytes) continue;
    text += block;
    ++shown;
  }
  if (shown < entries.size())
    text += fmt::format("\n{} more not shown.\n",
                        with_commas(static_cast<int64_t>(entries.size() - shown)));
}

}  // namespace ulpgate
