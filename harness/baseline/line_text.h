// One record of a format 2 baseline, as JSON. What does not fit in a line of 200 bytes follows in
// further ones, tied to the first by a key, so that a merge cannot mix two records up.
#pragma once

#include "results/record.h"

namespace ulpgate {

// Gives the outputs of these names that have this digest.
using GoldenReader = std::function<Tensors(const std::string& digest, const Words& outputs)>;

// `machines` is empty for a line that names none.
Words render_line(const std::string& id, const Words& machines, int64_t revision,
                  const BaselineLine& line);

// The further lines of a file, by their "of".
using FurtherLines = std::multimap<std::string, JsonNode>;

BaselineLine parse_line(const JsonNode& node, const FurtherLines& further,
                        const GoldenReader& golden);

}  // namespace ulpgate
