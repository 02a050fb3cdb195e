// The operators and functions of a formula that round.
#include "formula/builder.h"
#include "noise/roundings.h"

namespace ulpgate {
namespace {

using Role = Node::Role;

bool are_truths(Array a, Array b) {
  return a.number() == Number::boolean && b.number() == Number::boolean;
}

Number wider(Array a, Array b) { return std::max({a.number(), b.number(), Number::integer}); }

// Elsewhere an exact result keeps its rounding, since a kernel may take another way to it.
Noisy exact_if_it_matters(const Site& site, Noisy result, const Noisy& a, const Noisy& b) {
  if (site.node.number != Number::real) return whole_result(result, a, b);
  return site.node.decides ? exact_if_it_fits(result, a, b) : std::move(result);
}

// Kernels scale before they subtract, which rounds an input once.
SharedNoisy addend(const Site& site, size_t i) {
  SharedNoisy x = site.noisy(i);
  const bool is_input = site.part(i)->values.stored() != nullptr;
  return is_input && site.node.number == Number::real && !site.node.decides
             ? std::make_shared<Noisy>(prescaled(*x))
             : x;
}

Array of_integers(Array a, Array b, double (*operation)(double, double)) {
  return elementwise(Role::arithmetic, Number::integer, {a, b}, [operation](const Site& site) {
    return of_whole_numbers(*site.noisy(0), *site.noisy(1), operation);
  });
}

using NoisyFunction = Noisy (*)(const Noisy&);

Array apply_function(Array x, NoisyFunction function, std::optional<Edge> edge = {}) {
  return apply(
      x, [function](const Noisy& at, const Context&) { return function(at); }, edge);
}

// Scales that are powers of two are made with these, and a jump follows.
Noisy exact_exp2(const Noisy& x) {
  return exact_where(exp2(x), x,
                     [](double at, double) { return at == std::floor(at) && std::abs(at) < 127; });
}

Noisy exact_log2(const Noisy& x) {
  return exact_where(log2(x), x, [](double at, double) { return at > 0 && is_power_of_two(at); });
}

Array root(Array x) { return apply_function(x, sqrt, Edge{0, false}); }
Array reciprocal_root(Array x) { return apply_function(x, rsqrt, Edge()); }

}  // namespace

Array operator+(Array a, Array b) {
  if (are_truths(a, b)) return a | b;
  return elementwise(Role::arithmetic, wider(a, b), {a, b}, [](const Site& site) {
    const SharedNoisy x = addend(site, 0);
    const SharedNoisy y = addend(site, 1);
    return exact_if_it_matters(site, *x + *y, *x, *y);
  });
}

Array operator-(Array a, Array b) {
  if (are_truths(a, b)) reject("booleans cannot be subtracted; write a & ~b");
  // If this is no softmax after all, the simulation shows the error that is left out.
  const bool shifts = b.node().largest_of == a.id && a.number() == Number::real;
  return elementwise(Role::arithmetic, wider(a, b), {a, b}, [shifts](const Site& site) {
    if (shifts && !site.node.decides) {
      const SharedNoisy x = site.noisy(0);
      return below_largest(site.part(0)->values.stored() != nullptr ? scaled_first(*x) : *x,
                           *site.per_run(1));
    }
    const SharedNoisy x = addend(site, 0);
    const SharedNoisy y = addend(site, 1);
    return exact_if_it_matters(site, *x - *y, *x, *y);
  });
}

Array operator*(Array a, Array b) {
  if (are_truths(a, b)) return a & b;
  return elementwise(
      Role::arithmetic, wider(a, b), {a, b}, [same = a.id == b.id](const Site& site) {
        const SharedNoisy x = site.noisy(0);
        const SharedNoisy y = same ? x : site.noisy(1);
        Noisy product = exact_if_it_matters(
            site, same ? squared(*x) : unless_zero_meets_infinity(*x * *y, *x, *y), *x, *y);
        const auto is_zero = [](double factor, double) { return factor == 0; };
        return site.node.decides ? exact_where(exact_where(product, *x, is_zero), *y, is_zero)
                                 : std::move(product);
      });
}

Array operator/(Array a, Array b) {
  return elementwise(Role::arithmetic, Number::real, {a, b}, [](const Site& site) {
    const SharedNoisy x = site.noisy(0);
    const SharedNoisy y = site.node.decides ? site.noisy(1) : site.per_run(1);
    Noisy quotient = through_reciprocal(wide_quotient(*x, *y));
    if (!site.node.decides) return quotient;
    // No kernel may take 6 / 3 for less than 2.
    const bool whole = std::max(site.operand(0).number, site.operand(1).number) != Number::real;
    return (whole ? exact_if_it_fits : exact_if_a_shift)(quotient, *x, *y);
  });
}

Array operator-(Array x) {
  if (x.number() == Number::boolean) reject("a boolean has no negative; write ~x");
  return elementwise(Role::choice, x.number(), {x},
                     [](const Site& site) { return -*site.noisy(0); });
}

Array floor_divide(Array a, Array b) {
  if (wider(a, b) == Number::integer) {
    return of_integers(a, b, [](double x, double y) {
      const double rest = std::fmod(x, y);
      return (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0) ? 1 : 0);
    });
  }
  return elementwise(Role::jump, Number::real, {a, b}, [](const Site& site) {
    return floor_quotient(*site.noisy(0), *site.noisy(1));
  });
}

Array remainder(Array a, Array b) { return a - b * floor_divide(a, b); }

Array power(Array base, Array exponent) {
  const std::optional<double> known = exponent.node().known;
  if (wider(base, exponent) == Number::integer && known.value_or(0) >= 0) {
    return of_integers(base, exponent,
                       [](double x, double y) { return y < 0 ? NAN : std::round(std::pow(x, y)); });
  }
  // As kernels write these.
  if (known == 0.5) return root(base);
  if (known == -0.5) return reciprocal_root(base);
  if (known == -1) return base.integer(1) / base;
  if (known == 2 && base.number() == Number::real) return base * base;
  if (known == 3 && base.number() == Number::real) return base * base * base;
  return elementwise(Role::function, Number::real, {base, exponent},
                     [](const Site& site) { return pow(*site.noisy(0), *site.noisy(1)); });
}

Array apply(Array x, std::function<Noisy(const Noisy&, const Context&)> function,
            std::optional<Edge> edge) {
  const auto compute = [function = std::move(function), edge](const Site& site) {
    const SharedNoisy argument = site.noisy(0);
    Noisy result =
        over_interval([&](const Noisy& at) { return function(at, site.context); }, *argument, edge);
    // As exp(-inf) is zero, and no small number that may have been flushed.
    const auto is_limit = [](double at, double value) { return std::isinf(at) && value == 0; };
    return site.node.decides ? exact_where(result, *argument, is_limit) : std::move(result);
  };
  return elementwise(Role::function, Number::real, {x}, compute);
}

Array exp(Array x) { return call_op(*find_op("exp"), {{"x", x}}, {}).front(); }
Array log(Array x) { return call_op(*find_op("log"), {{"x", x}}, {}).front(); }

const std::map<std::string, std::function<Array(Array)>>& elementary_functions() {
  const auto of = [](NoisyFunction function, std::optional<Edge> edge = {}) {
    return [=](Array x) { return apply_function(x, function, edge); };
  };
  static const std::map<std::string, std::function<Array(Array)>> functions = {
      {"sqrt", root},
      {"rsqrt", reciprocal_root},
      {"exp2", of(exact_exp2)},
      {"expm1", of(expm1)},
      {"log2", of(exact_log2, Edge())},
      {"log1p", of(log1p, Edge{-1})},
      {"sin", of(sin)},
      {"cos", of(cos)},
      {"erf", of(erf)}};
  return functions;
}

}  // namespace ulpgate
