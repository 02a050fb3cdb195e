#include "worker/child/session.h"

#include <dlfcn.h>

#include <algorithm>
#include <utility>

#include "worker/child/machine.h"

namespace ulpgate {
namespace {

// A call into the plugin that did not return ULPGATE_OK. It has reported why.
struct Refused {
  ulpgate_status status;
};

void require_ok(ulpgate_status status) {
  if (status != ULPGATE_OK) throw Refused{status};
}

// A device has no guard pages, so a loop that runs too far can copy an input's canary onto an
// output's. There, each buffer's canaries therefore hold another NaN. A second call undoes the
// first.
void toggle_canaries(const Buffer& buffer, size_t number) {
  const auto mark = static_cast<std::byte>(number % 7 + 1);
  for (const Bytes canary : {buffer.before, buffer.after}) {
    const size_t first_low_byte = reinterpret_cast<uintptr_t>(canary.data()) % 2;
    for (size_t i = first_low_byte; i < canary.size(); i += 2) canary[i] ^= mark;
  }
}

}  // namespace

Session::Session(int shared_memory) : shared_(shared_memory) {
  host_.size = sizeof(ulpgate_host);
  host_.report = [](const ulpgate_host* host, const char* key, const char* value) {
    static_cast<const Host*>(host)->session->reply_.facts.emplace_back(key, value);
  };
  host_.allocate = [](const ulpgate_host* host, size_t bytes) {
    return static_cast<const Host*>(host)->session->allocate_scratch(bytes);
  };
  host_.session = this;
}

Reply Session::finish(ulpgate_status status, const std::string& message) {
  reply_.status = status;
  if (!message.empty()) reply_.facts.emplace_back("message", message);
  return std::exchange(reply_, {});
}

Reply Session::open(const std::string& path, const ulpgate_settings& settings) {
  report_machine(reply_);
  if (settings.isa != nullptr && std::ranges::count(usable_isas(), settings.isa) == 0) {
    return finish(ULPGATE_UNSUPPORTED, std::string("this CPU has no ") + settings.isa);
  }
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string error = dlerror();
    // A library that the plugin needs may just not be installed here.
    return finish(error.starts_with(path) ? status_bad_plugin : ULPGATE_UNSUPPORTED, error);
  }
  const auto entry =
      reinterpret_cast<decltype(&ulpgate_plugin_entry)>(dlsym(library, "ulpgate_plugin_entry"));
  if (entry == nullptr) return finish(status_bad_plugin, "it does not export ulpgate_plugin_entry");
  plugin_ = entry();
  if (plugin_ != nullptr && plugin_->abi_version != ULPGATE_ABI_VERSION) {
    return finish(status_bad_plugin,
                  "it was built for ABI version " + std::to_string(plugin_->abi_version) +
                      ", and this ulpgate has version " + std::to_string(ULPGATE_ABI_VERSION));
  }
  if (plugin_ == nullptr || plugin_->size < sizeof(ulpgate_plugin) || plugin_->name == nullptr ||
      plugin_->open == nullptr || plugin_->prepare == nullptr || plugin_->execute == nullptr ||
      plugin_->release == nullptr) {
    return finish(status_bad_plugin, "its ulpgate_plugin struct is incomplete");
  }
  reply_.facts.emplace_back("name", plugin_->name);
  for (const auto* op = plugin_->own_ops; op != nullptr && *op != nullptr; ++op) {
    reply_.facts.emplace_back("own_op", *op);
  }
  const ulpgate_status status = plugin_->open(&host_, &settings);
  if (const ulpgate_device* device = plugin_->device; status == ULPGATE_OK && device != nullptr) {
    device_ = {static_cast<DLDeviceType>(device->type), settings.device_index};
    host_.stream = device->stream();
    reply_.facts.emplace_back("memory", "device");
  }
  return finish(status);
}

Reply Session::prepare(WireProblem problem) {
  if (plan_) plugin_->release(*std::exchange(plan_, std::nullopt));
  problem_.emplace(std::move(problem), device_);
  void* plan = nullptr;
  const ulpgate_status status = plugin_->prepare(&host_, problem_->get(), &plan);
  if (status == ULPGATE_OK) plan_ = plan;
  return finish(status);
}

void* Session::lend(const std::string& name, const Buffer& buffer, bool is_scratch) {
  Lent& lent = lent_.emplace_back(Lent{name, buffer, is_scratch, lent_.size()});
  const ulpgate_device* device = plugin_->device;
  if (device == nullptr) return buffer.data.data();
  const Bytes whole = buffer.whole();
  void* memory = nullptr;
  require_ok(device->allocate(&host_, whole.size(), &memory));
  lent.on_device = static_cast<std::byte*>(memory);
  toggle_canaries(buffer, lent.number);
  require_ok(device->upload(&host_, memory, whole.data(), whole.size()));
  return lent.on_device + buffer.before.size();
}

void* Session::allocate_scratch(size_t bytes) {
  if (!problem_ || std::cmp_greater(bytes, problem_->wire().scratch_limit - scratch_bytes_)) {
    return nullptr;
  }
  try {
    const auto size = static_cast<int64_t>(bytes);
    scratch_bytes_ += size;
    const Buffer buffer = scratch_.buffer(scratch_.reserve(scratch_slots_++, size, canary_bytes));
    poison(buffer.whole());
    return lend("scratch buffer " + std::to_string(scratch_slots_), buffer, true);
  } catch (const std::bad_alloc&) {
    return nullptr;
  } catch (const Refused&) {
    return nullptr;
  }
}

void Session::run_kernel() {
  std::map<int64_t, void*> addresses;  // an in-place output shares its input's slot
  problem_->bind([&](const WireTensor& tensor) {
    void*& address = addresses[tensor.slot.number];
    if (address == nullptr) address = lend(tensor.name, shared_.buffer(tensor.slot), false);
    return address;
  });
  const ulpgate_status status = plugin_->execute(&host_, problem_->get(), *plan_);
  const ulpgate_device* device = plugin_->device;
  // Also before a skip, which keeps this worker: the next problem must not inherit an error.
  if (device != nullptr && status != ULPGATE_ERROR) require_ok(device->synchronize(&host_));
  require_ok(status);
  for (const Lent& lent : lent_) {
    const Bytes whole = lent.buffer.whole();
    if (lent.on_device != nullptr) {
      require_ok(device->download(&host_, whole.data(), lent.on_device, whole.size()));
      toggle_canaries(lent.buffer, lent.number);
    }
    const std::string damage = lent.is_scratch ? lent.buffer.damage(lent.name) : "";
    if (!damage.empty()) reply_.facts.emplace_back("memory_fault", damage);
  }
}

Reply Session::execute() {
  ulpgate_status status = ULPGATE_OK;
  try {
    run_kernel();
  } catch (const Refused& refused) {
    status = refused.status;
  } catch (const std::bad_alloc&) {
    status = ULPGATE_OUT_OF_MEMORY;
    reply_.facts.emplace_back("message", "out of memory");
  }
  for (const Lent& lent : lent_) {
    if (lent.on_device != nullptr) plugin_->device->release(lent.on_device);
  }
  lent_.clear();
  scratch_.trim_from(std::exchange(scratch_slots_, 0));
  scratch_bytes_ = 0;
  return finish(status);
}

const char* Session::name_near(const void* address, bool& past_the_end) const {
  const Lent* nearest = nullptr;
  intptr_t shortest = guard_bytes;
  for (const Lent& lent : lent_) {
    const intptr_t offset =
        reinterpret_cast<intptr_t>(address) - reinterpret_cast<intptr_t>(lent.buffer.data.data());
    const intptr_t distance = offset < 0 ? -offset : offset - std::ssize(lent.buffer.data);
    if (distance >= shortest) continue;
    nearest = &lent;
    shortest = distance;
    past_the_end = offset >= 0;
  }
  return nearest == nullptr ? nullptr : nearest->name.c_str();
}

}  // namespace ulpgate
