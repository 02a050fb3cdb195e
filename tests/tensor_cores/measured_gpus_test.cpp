// Khattak and Mikaitis's measurements are not in the project. This test is skipped without them.
#include <ulpgate/matrix_unit_sum.hpp>

#include "common/catch.h"
#include "common/project.h"
#include "tensor/npy.h"

namespace ulpgate::test {
namespace {

// Each row of GPU-TYPE.npy is a, b, c, and the GPU's a·b + c.
int64_t rows_that_differ(const Path& file) {
  const Words name = split(file.stem().string(), '-');
  const DType type = name[1] == "tf32" ? DType::f32 : type_named(name[1]);
  const Tensor rows = read_npy(file);
  const size_t width = rows.shape()[1];
  const size_t depth = width / 2 - 1;
  int64_t different = 0;
  for (int64_t i = 0; i < rows.shape()[0]; ++i) {
    const std::span<const float> row(rows.data<float>() + i * width, width);
    const float sum = sdk::dot_on(*sdk::find_matrix_unit(name[0], type), type, row.first(depth),
                                  row.subspan(depth, depth), row[2 * depth]);
    different += std::bit_cast<uint32_t>(sum) != std::bit_cast<uint32_t>(row.back()) ? 1 : 0;
  }
  return different;
}

TEST_CASE("the model has the bits of every measured sum") {
  const char* const chosen = std::getenv("ULPGATE_MEASURED_SUMS");
  const Path folder = chosen != nullptr ? chosen : source_folder() / "../shared/tensor-cores";
  if (!is_directory(folder)) FAIL("skipped: there are no measured sums");
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const Path& file = entry.path();
    if (file.extension() != ".npy") continue;
    INFO(file);
    CHECK(rows_that_differ(file) == 0);
    ++files;
  }
  CHECK(files > 0);
}

}  // namespace
}  // namespace ulpgate::test
