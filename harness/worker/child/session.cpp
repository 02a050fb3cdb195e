#include "worker/child/session.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "architecture/architectures.h"
#include "worker/child/machine.h"
#include "worker/padding.h"

namespace ulpgate {
namespace {

// A call into the plugin that did not return ULPGATE_OK. It has reported why.
struct Refused {
  ulpgate_status status;
};

void require_ok(ulpgate_status status) {
  if (status != ULPGATE_OK) throw Refused{status};
}

// The sizes that the structs had when ABI 1 was released. They may have grown since.
constexpr size_t released_plugin_size = offsetof(ulpgate_plugin, own_ops) + sizeof(void*);
constexpr size_t released_device_size = offsetof(ulpgate_device, synchronize) + sizeof(void*);

// The fields that both sides know. The others are null.
template <class Struct>
Struct known_part(const Struct* theirs) {
  Struct ours{};
  std::memcpy(&ours, theirs, std::min(theirs->size, sizeof ours));
  return ours;
}

bool is_complete(const ulpgate_plugin& plugin) {
  return plugin.size >= released_plugin_size && plugin.name != nullptr && plugin.open != nullptr &&
         plugin.prepare != nullptr && plugin.execute != nullptr && plugin.release != nullptr &&
         (plugin.device == nullptr || plugin.device->size >= released_device_size);
}

}  // namespace

Session::Session(int shared_memory) : shared_(shared_memory) {
  host_.size = sizeof(ulpgate_host);
  host_.report = [](const ulpgate_host* host, const char* key, const char* value) {
    Session& session = *static_cast<const Host*>(host)->session;
    const std::scoped_lock lock(session.host_mutex_);
    session.reply_.facts.emplace_back(key, value);
  };
  host_.allocate = [](const ulpgate_host* host, size_t bytes) {
    Session& session = *static_cast<const Host*>(host)->session;
    const std::scoped_lock lock(session.host_mutex_);
    return session.allocate_scratch(bytes);
  };
  host_.session = this;
}

template <class Call>
ulpgate_status Session::in_plugin(Call call) {
  const FloatState own;
  opened_state_.restore();
  const ulpgate_status status = call();
  reply_.changed_modes |= opened_state_.restore();
  reply_.changed_modes |= pool_states_->restore();
  own.restore();
  return status;
}

Reply Session::finish(ulpgate_status status, const std::string& message) {
  reply_.status = status;
  if (!message.empty()) reply_.facts.emplace_back("message", message);
  return std::exchange(reply_, {});
}

// Loading a library that was built with -ffast-math is enough to change the state.
Reply Session::open(const PluginSource& source, const ulpgate_settings& settings) {
  const FloatState own;
  Reply reply = load_and_open(source, settings);
  opened_state_ = FloatState();
  if (reply.status == ULPGATE_OK) pool_states_.emplace(library_);
  own.restore();
  return reply;
}

Reply Session::load_and_open(const PluginSource& source, const ulpgate_settings& settings) {
  reply_.facts.emplace_back("protocol", protocol_version);
  report_machine(reply_);
  if (settings.isa != nullptr && enter_isa(settings.isa) == nullptr) {
    return finish(ULPGATE_UNSUPPORTED, std::string("this CPU has no ") + settings.isa);
  }
  // A plugin that names no ISA of its own has one code path, which runs under any.
  if (settings.isa != nullptr) reply_.facts.emplace_back("isa", settings.isa);
  if (const auto* made = std::get_if<const ulpgate_plugin*>(&source))
    return open_loaded(*made, settings);
  const auto& path = std::get<std::string>(source);
  library_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library_ == nullptr) {
    const std::string error = dlerror();
    // A library that the plugin needs may just not be installed here.
    return finish(error.starts_with(path) ? status_bad_plugin : ULPGATE_UNSUPPORTED, error);
  }
  const auto entry =
      reinterpret_cast<decltype(&ulpgate_plugin_entry)>(dlsym(library_, "ulpgate_plugin_entry"));
  if (entry == nullptr) return finish(status_bad_plugin, "it does not export ulpgate_plugin_entry");
  return open_loaded(entry(), settings);
}

Reply Session::open_loaded(const ulpgate_plugin* theirs, const ulpgate_settings& settings) {
  if (theirs != nullptr && theirs->abi_version != ULPGATE_ABI_VERSION) {
    return finish(status_bad_plugin,
                  "it was built for ABI version " + std::to_string(theirs->abi_version) +
                      ", and this ulpgate has version " + std::to_string(ULPGATE_ABI_VERSION));
  }
  if (theirs != nullptr) plugin_ = known_part(theirs);
  if (!is_complete(plugin_))
    return finish(status_bad_plugin, "its ulpgate_plugin struct is incomplete");
  reply_.facts.emplace_back("name", plugin_.name);
  for (const auto* op = plugin_.own_ops; op != nullptr && *op != nullptr; ++op) {
    reply_.facts.emplace_back("own_op", *op);
  }
  const ulpgate_status status = plugin_.open(&host_, &settings);
  if (status == ULPGATE_OK && theirs->device != nullptr) {
    device_calls_ = known_part(theirs->device);
    device_ = {static_cast<DLDeviceType>(device_calls_->type), settings.device_index};
    host_.stream = device_calls_->stream();
    reply_.facts.emplace_back("memory", "device");
    const char* exact = std::getenv("ULPGATE_EXACT_ALLOCATIONS");
    exact_allocations_ = exact != nullptr && std::string_view(exact) == "1";
  }
  return finish(status);
}

Reply Session::answer(const Request& request) {
  if (const auto* problem = std::get_if<WireProblem>(&request)) return prepare(*problem);
  if (const auto* call = std::get_if<Execute>(&request)) return execute(call->padding);
  return release();
}

Reply Session::release() {
  if (!plan_) return {};
  return finish(in_plugin([&] {
    plugin_.release(*std::exchange(plan_, std::nullopt));
    return ULPGATE_OK;
  }));
}

Reply Session::prepare(WireProblem problem) {
  // Only an attempt that an error cut short has left its plan, and this problem is not to blame.
  release();
  problem_.emplace(std::move(problem), device_);
  has_run_ = false;
  void* plan = nullptr;
  const ulpgate_status status =
      in_plugin([&] { return plugin_.prepare(&host_, problem_->get(), &plan); });
  if (status == ULPGATE_OK) plan_ = plan;
  return finish(status);
}

void* Session::lend(const std::string& name, const Buffer& buffer, int64_t scratch) {
  Lent& lent = lent_.emplace_back(Lent{name, buffer, scratch});
  if (!device_calls_) return buffer.data.data();
  lent.copied = exact_allocations_ ? buffer.data : buffer.whole();
  void* memory = nullptr;
  // An empty tensor needs an address too.
  require_ok(device_calls_->allocate(&host_, std::max<size_t>(lent.copied.size(), 1), &memory));
  lent.on_device = static_cast<std::byte*>(memory);
  require_ok(device_calls_->upload(&host_, memory, lent.copied.data(), lent.copied.size()));
  return lent.on_device + (buffer.data.data() - lent.copied.data());
}

// Of a scratch buffer, which may be a library's large workspace, only the canaries matter.
void Session::download(const Lent& lent) {
  const auto fetch = [&](Bytes part) {
    const std::byte* from = lent.on_device + (part.data() - lent.copied.data());
    require_ok(device_calls_->download(&host_, part.data(), from, part.size()));
  };
  if (lent.scratch == 0) {
    fetch(lent.copied);
  } else if (!exact_allocations_) {
    fetch(lent.buffer.before);
    fetch(lent.buffer.after);
  }
}

void* Session::allocate_scratch(size_t bytes) {
  if (!problem_ || std::cmp_greater(bytes, problem_->wire().scratch_limit - scratch_bytes_)) {
    return nullptr;
  }
  try {
    const auto size = static_cast<int64_t>(bytes);
    scratch_bytes_ += size;
    const Buffer buffer = scratch_.buffer(scratch_.reserve(scratch_slots_++, size, canary_bytes));
    paint(buffer.data, poison);
    buffer.paint_canaries(scratch_padding(scratch_slots_, padding_));
    return lend("scratch buffer " + std::to_string(scratch_slots_), buffer, scratch_slots_);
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
    if (address != nullptr) return address;
    const Buffer buffer = shared_.buffer(tensor.slot);
    if (!has_run_) buffer.map_pages();
    address = lend(tensor.name, buffer, 0);
    return address;
  });
  has_run_ = true;
  const ulpgate_status status =
      in_plugin([&] { return plugin_.execute(&host_, problem_->get(), *plan_); });
  // Also before a skip, which keeps this worker: the next problem must not inherit an error.
  if (device_calls_ && status != ULPGATE_ERROR) require_ok(device_calls_->synchronize(&host_));
  require_ok(status);
  for (const Lent& lent : lent_) {
    if (lent.on_device != nullptr) download(lent);
    if (lent.scratch == 0) continue;
    if (const auto side = lent.buffer.damage(scratch_padding(lent.scratch, padding_)))
      reply_.overruns.emplace_back(lent.scratch, *side);
  }
}

Reply Session::execute(Padding padding) {
  padding_ = padding;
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
    if (lent.on_device != nullptr) device_calls_->release(lent.on_device);
  }
  lent_.clear();
  scratch_.fit_to(std::exchange(scratch_slots_, 0));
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
