// What the reports say of a result. Every line is valid UTF-8 without control characters.
#pragma once

#include "report/console.h"
#include "results/result.h"

namespace ulpgate {

// Printable, with U+FFFD for whatever XML does not allow.
std::string clean_text(const std::string& text);

// The same, cut short if it is very long.
std::string shown_line(const std::string& text);

// "oneDNN 3.13.4, avx2, 2 threads"
std::string describe(const Platform& platform, const std::string& implementation = "");

// "3 of 600 trials failed: 0.5% (95% interval 0.17% to 1.5%)"
std::string describe(const Rate& rate, std::string_view unit = "trial");

enum class WithError { no, yes };

// "baseline drift: --strict fails the run on that"; empty unless a gate alone fails it.
std::string gate_reason(const Result& result, const Policy& policy);
// "fail: 12 of 64 values are outside the rounding budget"
std::string headline(const Result& result, const Policy& policy);
// The message, the error, losses, a hunt's rate, the change from the baseline, rules and bundle.
Words details_of(const Result& result, WithError with_error = WithError::yes);
// The platform, those details and the repro line.
Words account(const Result& result, const Results& results);
// "m:f32:seed=1 on here, in main.json"
std::string describe(const MissingLine& line);
// What the missing lines mean, and what to do.
std::string missing_note(const Results& results);
// "not gated: 12 results ..."; empty if all were.
std::string ungated_note(const Results& results);
// Each part of the fingerprint, by name.
std::map<std::string, std::string> fingerprint_facts(const Platform& platform);
// The word that a summary begins with.
std::pair<std::string, Colour> state_of(const Results& results);
// "FAILED: 3 of 120 results"
std::string outcome(const Results& results);

}  // namespace ulpgate
