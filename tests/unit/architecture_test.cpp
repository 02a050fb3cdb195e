#include "architecture/architectures.h"
#include "common/catch.h"
#include "platform/isa.h"
#include "platform/variant.h"

namespace ulpgate::test {
namespace {

Words variant_names(const Words& cpus, const Words& isas) {
  Words names;
  for (const Variant& variant : variant_matrix({.isas = isas, .cpus = cpus}, {}))
    names.push_back(variant.name());
  return names;
}

TEST_CASE("every name of an ISA means that ISA, among all architectures") {
  for (const Architecture& architecture : architectures()) {
    for (const Isa& isa : architecture.isas) {
      CHECK(canonical_isa(isa.name) == isa.name);
      for (const std::string& name : isa.onednn.names) CHECK(canonical_isa(name) == isa.name);
    }
  }
}

TEST_CASE("this process can use the ISAs of its own architecture only") {
  for (const Architecture& architecture : architectures()) {
    CHECK(std::ranges::any_of(architecture.isas, &Isa::is_usable) ==
          (&architecture == &own_architecture()));
  }
}

TEST_CASE("a CPU model tells its architecture") {
  for (const char* model : {"neoverse-n1", "neoverse-v2", "cortex-a72", "A64FX", "arm-max"})
    CHECK(architecture_of_cpu(model).name == "aarch64");
  for (const char* model : {"Haswell", "EPYC-Rome", "max"})
    CHECK(architecture_of_cpu(model).name == "x86_64");
}

TEST_CASE("an Arm CPU is named by its part, whatever its revision") {
  CHECK(aarch64::name_of_cpu(0x411fd401) == "Neoverse V1 (implementer 0x41, part 0xd40)");
  CHECK(aarch64::name_of_cpu(0x410fd402) == aarch64::name_of_cpu(0x411fd401));
  CHECK(aarch64::name_of_cpu(0x611f0221) == "Arm (implementer 0x61, part 0x022)");
}

TEST_CASE("the nearest model is the CPU's own, or else one with its ISA") {
  CHECK(aarch64::model_like(aarch64::name_of_cpu(0x461f0010), "neon") == "a64fx");
  CHECK(aarch64::model_like(aarch64::name_of_cpu(0x411fd401), "sve256") == "arm-max");
  CHECK(aarch64::model_like(aarch64::name_of_cpu(0x611f0221), "neon") == "neoverse-n1");
}

TEST_CASE("an ISA goes to the CPUs of its architecture, and is never dropped") {
  CHECK(variant_names({"Haswell", "a64fx"}, {"avx2", "sve256", "neon"}) ==
        Words{"avx2-Haswell", "sve256-a64fx", "neon-a64fx"});
  CHECK(variant_names({"Haswell", "a64fx"}, {"avx2"}) == Words{"avx2-Haswell", "a64fx"});
  CHECK(variant_names({"a64fx"}, {"avx2"}) == Words{"avx2-a64fx"});
}

}  // namespace
}  // namespace ulpgate::test
