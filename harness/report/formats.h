// Results as the files that CI systems and people read; see docs/reports.md.
#pragma once

#include "results/result.h"

namespace ulpgate {

std::string render_junit(const Results& results);
// Short enough for a comment on a pull request.
std::string render_markdown(const Results& results);
// Workflow commands for GitHub Actions, one for each failing case.
Words render_annotations(const Results& results);
// One page that loads nothing else.
std::string render_html(const Results& results);

}  // namespace ulpgate
