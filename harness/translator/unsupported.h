// The parts of CUDA that cuda-host lacks, by name, so that no user has to guess from an error.
#pragma once

#include "translator/source.h"

namespace ulpgate::translator {

// Throws SourceError if the word at this index belongs to one.
void reject_if_unsupported(const Source& source, int at);

// The same for a header, which a real toolkit on the include path may have supplied.
void reject_unsupported_headers(const Source& source);

// A note on a preprocessor's errors if they name the header of one, or else "".
std::string note_on_headers(std::string_view errors);

}  // namespace ulpgate::translator
