// A few sound kernels, which misbehave as the variable MISBEHAVE says. Most of that is in `add`.
#include <unistd.h>

#include <cfenv>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <ulpgate/plugin.hpp>

#include "flush_to_zero.h"

namespace {

using namespace ulpgate::sdk;

bool does(std::string_view misbehaviour) {
  const char* chosen = std::getenv("MISBEHAVE");
  return chosen != nullptr && chosen == misbehaviour;
}

// Of the memory, tail included.
int64_t length_of(const TensorView& y) {
  const int64_t count = y.count() == 0 ? 0 : y.offset(y.count() - 1, y.shape()) + 1;
  return does("vector_tail") ? (count + 7) / 8 * 8 : count;
}

void before_computing(const Call& call, int64_t number) {
  static int64_t calls_in_worker = 0;
  ++calls_in_worker;
  if (does("crash") || (does("crash_at_batch_one") && call.output().shape()[0] == 1))
    raise(SIGSEGV);
  if (does("crash_after_fork") && fork() != 0) raise(SIGSEGV);
  if (does("hang_after_fork") && fork() == 0) std::puts("forked");
  while (does("hang") || does("crash_after_fork") || does("hang_after_fork")) pause();
  if (does("error")) throw std::runtime_error("a planted error");
  if (does("wrong_then_unsupported") && number > 1) throw Unsupported("not again");
  if (does("wrong_then_no_memory") && number > 1) throw std::bad_alloc();
  if (does("leak") && calls_in_worker > 2) throw std::bad_alloc();
}

template <class T>
void compute(const Call& call, int64_t number) {
  const T* a = call.input("a").data<T>();
  const T* b = call.input("b").data<T>();
  T* y = call.output().data<T>();
  const int64_t count = call.output().count();
  for (int64_t i = does("unwritten") ? 1 : 0; i < length_of(call.output()); ++i)
    y[i] = T(a[i] + b[i]);
  if (does("wrong") || does("wrong_then_unsupported") || does("wrong_then_no_memory") ||
      (does("wrong_later") && number > 1))
    y[count / 2] = T(y[count / 2] + 1);
  // Below the budget: the other neighbour of the exact sum is as good.
  const int64_t width = call.output().shape().back();
  for (int64_t i = width; does("later_rows_differ") && i < count; ++i) {
    const double exact = double{a[i]} + double{b[i]};
    if (y[i] != exact)
      y[i] = T(std::nextafter(static_cast<float>(y[i]), exact > y[i] ? INFINITY : -INFINITY));
  }
  if (does("adds_zero_past_the_end"))
    *static_cast<volatile float*>(call.output().data<float>() + count) = y[count] + 0.F;
  if (does("reads_past_the_end")) y[0] = T(y[0] + a[count]);
  if (does("overwrites_input")) call.input("a").data<T>()[0] = y[0];
  if (does("scratch_overrun")) std::memcpy(call.allocate<T>(count), a, (count + 1) * sizeof(T));
  if (does("relu_past_the_end") && y[count] < 0) y[count] = T(0);
  if (does("relu_past_the_scratch")) {
    if (T& beyond = call.allocate<T>(count)[count]; beyond < 0) beyond = T(0);
  }
  if (does("maximum_past_the_end") && a[count] > y[0]) y[0] = a[count];
}

void after_computing(const Call& call) {
  static std::map<int64_t, std::string> first_outputs;
  const size_t bytes = call.output().count() * call.output().element_bytes();
  if (does("old_result")) {
    const auto first = first_outputs.try_emplace(bytes, call.output().data<char>(), bytes).first;
    std::memcpy(call.output().data(), first->second.data(), bytes);
  }
  if (does("rounding_mode")) std::fesetround(FE_TOWARDZERO);
  if (does("flush_to_zero")) flush_to_zero();
}

Kernel plan_add(const Call& problem) {
  problem.require_type({Type::f32, Type::bf16, Type::f16, Type::f64});
  const std::shared_ptr<int64_t> calls(new int64_t(), [](const int64_t* count) {
    if (does("crash_in_release")) raise(SIGSEGV);
    if (does("rounding_mode_in_release")) std::fesetround(FE_UPWARD);
    delete count;
  });
  return [calls](const Call& call) {
    before_computing(call, ++*calls);
    with_float_type(call.type(), [&]<class T>(T) { compute<T>(call, *calls); });
    after_computing(call);
  };
}

Kernel plan_relu(const Call& problem) {
  problem.require_type({Type::f32});
  return [](const Call& call) {
    const float* x = call.input("x").data<float>();
    const int64_t count =
        call.output().alias().empty() ? call.output().count() : length_of(call.output());
    for (int64_t i = 0; i < count; ++i) call.output().data<float>()[i] = x[i] < 0 ? 0 : x[i];
  };
}

}  // namespace

ULPGATE_PLUGIN("misbehaving", backend) {
  backend.open = [](const Host&, const ulpgate_settings&) {
    if (does("open_error")) throw std::runtime_error("a planted error on opening");
    if (does("opens_rounding_up")) std::fesetround(FE_UPWARD);
  };
  backend.planners = {{"add", plan_add}, {"relu", plan_relu}};
  // With no reference: the same function, one with a narrow domain, and one whose output is
  // rightly the same for all data.
  backend.own_ops = {"plus", "count", "acosh"};
  backend.planners["plus"] = plan_add;
  backend.kernel("acosh", {Type::f32}, [](const Call& call) {
    const float x = *call.input("x").data<float>();
    if (x < 1 && does("asserts")) std::abort();
    if (x < 1) throw std::domain_error("x is below 1");
    *call.output().data<float>() = std::acosh(x);
  });
  backend.kernel("count", {Type::f32},
                 [](const Call& call) { *call.output().data<float>() = call.input("x").count(); });
}
