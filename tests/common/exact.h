// MPFR numbers of 256 bits: the oracle for the references.
#pragma once

#include <mpfr.h>

namespace ulpgate::test {

class Exact {
 public:
  Exact(double value = 0) {
    mpfr_init2(number_, 256);
    mpfr_set_d(number_, value, MPFR_RNDN);
  }
  explicit Exact(const char* decimal) : Exact() { mpfr_set_str(number_, decimal, 10, MPFR_RNDN); }
  Exact(const Exact& other) : Exact() { *this = other; }
  Exact& operator=(const Exact& other) {
    if (this != &other) mpfr_set(number_, other.number_, MPFR_RNDN);
    return *this;
  }
  ~Exact() { mpfr_clear(number_); }

  double to_double() const { return mpfr_get_d(number_, MPFR_RNDN); }

  // `function` is one of MPFR's, such as mpfr_erf.
  template <class Function, class... Others>
  Exact apply(Function function, const Others&... others) const {
    Exact result;
    function(result.number_, number_, others.number_..., MPFR_RNDN);
    return result;
  }

  friend Exact operator+(const Exact& a, const Exact& b) { return a.apply(mpfr_add, b); }
  friend Exact operator-(const Exact& a, const Exact& b) { return a.apply(mpfr_sub, b); }
  friend Exact operator*(const Exact& a, const Exact& b) { return a.apply(mpfr_mul, b); }
  friend Exact operator/(const Exact& a, const Exact& b) { return a.apply(mpfr_div, b); }

 private:
  mpfr_t number_;
};

}  // namespace ulpgate::test
