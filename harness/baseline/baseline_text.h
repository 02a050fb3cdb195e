// A baseline as a file. Format 2 is one JSON list with an entry on each line, every one followed by
// a comma, so git's union merge of two such files is such a file. docs/baselines.md shows it.
//
// A record's text must not change when a machine with equal bits joins. So a record names no
// machine if it is the default: that of every machine without another. What differs from that is in
// the header: a machine `lacks` the instances that it has not recorded, and one that is `like`
// another has the records that name the other.
#pragma once

#include "baseline/baseline.h"
#include "baseline/line_text.h"

namespace ulpgate {

// Of either format. Throws InputError.
Baseline parse_baseline(std::string text, const std::string& file_name, const GoldenReader& golden);

std::string render_baseline(const Baseline& baseline);

// A skip is stored only where it takes the place of a result, on this machine or on another.
bool is_worth_storing(const std::vector<Baseline::SharedLine>& lines);

}  // namespace ulpgate
