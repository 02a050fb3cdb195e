#include "platform/variant.h"

#include <algorithm>
#include <ulpgate/matrix_units.hpp>

#include "architecture/architectures.h"
#include "platform/fingerprint.h"
#include "platform/isa.h"

namespace ulpgate {
namespace {

// It becomes part of a folder's name, and of QEMU's command line.
std::string checked_cpu(const std::string& model) {
  if (!is_plain_name(model))
    reject("{} is no CPU model; `qemu-x86_64 -cpu help` and `qemu-aarch64 -cpu help` list them",
           in_quotes(model));
  return model;
}

std::string checked_gpu(const std::string& name) {
  const Words known = sdk::gpu_names();
  if (!name.empty() && !contains(known, name)) throw InputError(unknown_word("GPU", name, known));
  return name;
}

std::string dashed(Words parts) {
  std::erase(parts, "");
  return join(parts, "-");
}

Variant changed(Variant variant, int threads, const std::string& isa, const std::string& cpu) {
  variant.suffix = dashed({variant.label,
                           cpu == variant.cpu ? ""
                           : cpu.empty()      ? "native"
                                              : checked_cpu(cpu),
                           threads == variant.threads ? "" : "t" + std::to_string(threads)});
  variant.isa_is_named = isa == variant.isa;
  variant.threads = threads;
  variant.isa = isa;
  variant.cpu = cpu;
  return variant;
}

template <class Item>
std::vector<Item> or_else(const std::vector<Item>& list, const Item& fallback) {
  return list.empty() ? std::vector{fallback} : list;
}

std::string model_of(const std::string& cpu) { return cpu == "native" ? "" : cpu; }

// Where the CPUs are of two architectures, each gets the ISAs of its own, or else its best.
Words isas_for(const std::string& cpu, const Words& cpus, const Words& asked) {
  Words isas;
  for (const std::string& isa : asked) {
    const auto could_have_it = [&](const std::string& other) {
      return find_isa(architecture_of_cpu(model_of(other)), isa) != nullptr;
    };
    if (could_have_it(cpu) || std::ranges::none_of(cpus, could_have_it))
      isas.push_back(isa.empty() ? "" : canonical_isa(isa));
  }
  return or_else<std::string>(isas, "");
}

}  // namespace

std::string Variant::name() const {
  const std::string name = dashed({gpu, isa_is_named ? "" : isa, suffix});
  return name.empty() ? "default" : name;
}

Words Variant::flags() const {
  Words words;
  for (const auto& [flag, value] :
       {std::pair("--variant", label), std::pair("--cpu", cpu), std::pair("--gpu", gpu),
        std::pair("--isa", isa), std::pair("--threads", std::to_string(threads))}) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  }
  return words;
}

Variant read_variant(const std::string& label, const JsonNode& node) {
  if (!is_plain_name(label) || label == "default")
    node.reject(R"(name a variant with letters, digits and ._+-, and not "default")");
  node.allow_keys({"threads", "isa", "cpu", "gpu", "environment", "launcher"});
  Variant variant = {.label = label};
  if (const auto threads = node.find("threads")) variant.threads = threads->integer(1, max_threads);
  if (const auto isa = node.find("isa"))
    variant.isa = isa->locating_errors([&, name = isa->text()] { return canonical_isa(name); });
  if (const auto cpu = node.find("cpu"))
    variant.cpu = cpu->locating_errors([&, name = cpu->text()] { return checked_cpu(name); });
  if (const auto gpu = node.find("gpu"))
    variant.gpu = gpu->locating_errors([&, name = gpu->text()] { return checked_gpu(name); });
  if (const auto environment = node.find("environment")) {
    for (const auto& [name, value] : environment->members()) {
      if (name.empty() || name.find('=') != std::string::npos)
        value.reject("this is no variable's name");
      variant.environment[name] =
          value.is_integer() ? std::to_string(value.integer(INT64_MIN)) : value.text();
    }
  }
  if (const auto launcher = node.find("launcher")) {
    for (const JsonNode& word : launcher->items()) variant.launcher.push_back(word.text());
    if (!launcher->is_list()) variant.launcher = split(launcher->text(), ' ');
  }
  return variant;
}

std::vector<Variant> variant_matrix(const VariantRequest& request, const NamedVariants& named) {
  Words labels = {"default"};
  for (const auto& entry : named) labels.push_back(entry.first);
  std::vector<Variant> bases;
  Words cpus = request.cpus;
  for (const std::string& label : or_else<std::string>(request.names, "default")) {
    if (!contains(labels, label)) throw InputError(unknown_word("variant", label, labels));
    bases.push_back(named.contains(label) ? named.at(label) : Variant());
    if (request.cpus.empty() && !request.isas.empty()) cpus.push_back(bases.back().cpu);
  }
  std::vector<Variant> variants;
  for (const Variant& base : bases) {
    for (const std::string& cpu : or_else(request.cpus, base.cpu)) {
      for (const std::string& isa : isas_for(cpu, cpus, or_else(request.isas, base.isa))) {
        for (const int threads : or_else(request.threads, base.threads)) {
          Variant variant = changed(base, threads, isa, model_of(cpu));
          for (const std::string& gpu : or_else(request.gpus, base.gpu)) {
            variant.gpu = checked_gpu(gpu);
            if (std::ranges::count(variants, variant) == 0) variants.push_back(variant);
          }
        }
      }
    }
  }
  return variants;
}

}  // namespace ulpgate
