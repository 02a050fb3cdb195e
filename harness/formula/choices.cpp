// The elementwise operations of a formula that compare, choose or must round.
#include "formula/builder.h"

namespace ulpgate {
namespace {

using Role = Node::Role;

Array as_truth(Array x) {
  return x.number() == Number::boolean ? x : compare(x, x.integer(0), {true, false, true, true});
}

template <class Operation>
Array bitwise(Array a, Array b) {
  if (std::max(a.number(), b.number()) == Number::real)
    reject("it takes booleans or integers; put each comparison in parentheses");
  return elementwise(Role::jump, Number::integer, {a, b}, [](const Site& site) {
    return of_whole_numbers(*site.noisy(0), *site.noisy(1), [](double x, double y) {
      if (!(std::abs(x) + std::abs(y) < first_inexact)) return double{NAN};
      return static_cast<double>(Operation()(static_cast<int64_t>(x), static_cast<int64_t>(y)));
    });
  });
}

}  // namespace

Array compare(Array a, Array b, Relation relation) {
  return elementwise(Role::jump, Number::boolean, {a, b}, [relation](const Site& site) {
    return compare(*site.noisy(0), *site.noisy(1), relation);
  });
}

Array operator&(Array a, Array b) {
  if (std::max(a.number(), b.number()) != Number::boolean) return bitwise<std::bit_and<>>(a, b);
  return elementwise(Role::jump, Number::boolean, {a, b},
                     [](const Site& site) { return both(*site.noisy(0), *site.noisy(1)); });
}

Array operator|(Array a, Array b) {
  if (std::max(a.number(), b.number()) != Number::boolean) return bitwise<std::bit_or<>>(a, b);
  return ~(~a & ~b);
}

Array operator~(Array x) {
  if (x.number() == Number::real) reject("it takes booleans or integers");
  if (x.number() == Number::integer) return x.integer(-1) - x;
  return compare(x, x.integer(0), {.equal = true});
}

Array where(Array condition, Array chosen, Array otherwise) {
  const Array result = elementwise(Role::move, std::max(chosen.number(), otherwise.number()),
                                   {as_truth(condition), chosen, otherwise}, [](const Site& site) {
                                     return select(*site.noisy(0), *site.noisy(1), *site.noisy(2));
                                   });
  if (!result.node().uses.empty()) result.node().uses.front().steers = true;
  return result;
}

Array maximum(Array a, Array b) {
  return elementwise(Role::choice, std::max(a.number(), b.number()), {a, b},
                     [](const Site& site) { return maximum(*site.noisy(0), *site.noisy(1)); });
}

Array minimum(Array a, Array b) {
  return elementwise(Role::choice, std::max(a.number(), b.number()), {a, b},
                     [](const Site& site) { return -maximum(-*site.noisy(0), -*site.noisy(1)); });
}

Array abs(Array x) {
  return elementwise(Role::choice, x.number(), {x},
                     [](const Site& site) { return abs(*site.noisy(0)); });
}

Array floor(Array x) {
  if (x.number() != Number::real) return x;
  return elementwise(Role::jump, Number::real, {x},
                     [](const Site& site) { return floor(*site.noisy(0)); });
}

Array cast(Array x, DType dtype) {
  if (dtype == DType::boolean) return as_truth(x);
  const Array result =
      elementwise(Role::jump, is_integer(dtype) ? Number::integer : Number::real, {x},
                  [dtype](const Site& site) { return cast(*site.noisy(0), dtype); });
  if (!result.node().known) result.node().cast_to = dtype;
  return result;
}

}  // namespace ulpgate
