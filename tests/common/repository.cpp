#include "common/repository.h"

#include "common/catch.h"

namespace ulpgate::test {

Repository::Repository(const std::string& cases) : Project(cases) {
  write("ulpgate.json", R"({"plugins": "evolving.so", "defaults": {"backend": "evolving"}})");
  write(".gitignore", "/results.json\n/kept*\n");
  set_library("");
  must("cp " + test_plugin("evolving") +
       " . && git init -q -b main && git config user.name test && "
       "git config user.email test@example.invalid && git config commit.gpgsign false");
  commit("start");
}

std::string Repository::must(const std::string& command) const {
  const Ran ran = shell(command);
  INFO(command << "\n" << ran.output);
  REQUIRE(ran.status == 0);
  return ran.output;
}

void Repository::commit(const std::string& message) const {
  must("git add -A && git commit -q --allow-empty -m " + shell_word(message));
}

}  // namespace ulpgate::test
