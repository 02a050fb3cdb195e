#include "explore/hunt.h"

#include "conclude/conclude.h"

namespace ulpgate {

void keep_sighting(const Job& job, const Attempt& attempt, Publishing publishing) {
  if (publishing.evidence) publishing.evidence->artifacts.clear();
  publish(conclude(job, attempt), job, attempt, publishing);
}

Result publish_finding(Result result, const Job& job, const Attempt& attempt,
                       Publishing publishing) {
  publishing.keep = Publishing().keep;
  return publish(std::move(result), job, attempt, publishing);
}

}  // namespace ulpgate
