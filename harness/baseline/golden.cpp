#include "baseline/golden.h"

#include "support/error.h"
#include "tensor/digest.h"
#include "tensor/npy.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

Path golden_folder(const Path& baseline_file) { return baseline_file.string() + ".golden"; }

Path golden_file(const Path& baseline_file, const std::string& digest, const std::string& output) {
  const std::string name = digest + "." + output + ".npy";
  if (!is_plain_name(name)) reject("{} is no name for a golden file", in_quotes(name));
  return golden_folder(baseline_file) / name;
}

std::map<Path, Tensor> needed_files(const Path& baseline_file, const Baseline& baseline) {
  std::map<Path, Tensor> files;
  for (const auto& [id, lines] : baseline.lines) {
    for (const Baseline::SharedLine& shared : lines) {
      const Record& record = shared.line.record;
      for (const auto& [name, output] : record.golden)
        files.emplace(golden_file(baseline_file, record.output_digest, name), output);
    }
  }
  return files;
}

}  // namespace

Tensors read_golden(const Path& baseline_file, const std::string& output_digest,
                    const Words& outputs) {
  Tensors golden;
  Words files;
  for (const std::string& name : outputs) {
    files.push_back(golden_file(baseline_file, output_digest, name));
    golden.emplace(name, read_npy(files.back(), any_untyped));
  }
  if (!golden.empty() && digest(golden) != output_digest)
    reject("{}: the golden output is not the one that was recorded",
           printable(join(files, " or ")));
  return golden;
}

void stage_golden(const Path& baseline_file, const Baseline& baseline,
                  std::list<StagedFile>& staged) {
  for (const auto& [path, output] : needed_files(baseline_file, baseline)) {
    const std::string content = to_npy(output);
    if (!fs::exists(path) || read_file(path, max_npy_bytes) != content)
      staged.emplace_back(path, content);
  }
}

void prune_golden(const Path& baseline_file, const Baseline& baseline) {
  const Path folder = golden_folder(baseline_file);
  if (!fs::is_directory(folder)) return;
  const std::map<Path, Tensor> needed = needed_files(baseline_file, baseline);
  for (const Path& file : std::vector<Path>(fs::directory_iterator(folder), {})) {
    if (file.extension() == ".npy" && !needed.contains(file)) fs::remove(file);
  }
  if (fs::is_empty(folder)) fs::remove(folder);
}

}  // namespace ulpgate
