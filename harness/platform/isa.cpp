#include "platform/isa.h"

#include "architecture/architectures.h"
#include "support/error.h"
#include "support/text.h"

namespace ulpgate {

std::string canonical_isa(const std::string& name) {
  Words known;
  for (const Architecture& architecture : architectures()) {
    if (const Isa* isa = find_isa(architecture, name)) return isa->name;
    for (const Isa& isa : architecture.isas) known.push_back(isa.name);
  }
  throw InputError(unknown_word("ISA", name, known));
}

}  // namespace ulpgate
