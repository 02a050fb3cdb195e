// Users' text in Markdown, where it stays text.
#pragma once

#include "support/text.h"

namespace ulpgate {

// GitHub refuses a comment of more than 65,536 characters.
constexpr size_t most_markdown_bytes = 60'000;

// For a table's cell.
std::string code_cell(const std::string& text);

// A heading, and as many of the first `most` entries as fit. Each is one or more lines of a code
// block.
void add_section(std::string& text, const std::string& title, const std::vector<Words>& entries,
                 size_t most);

}  // namespace ulpgate
