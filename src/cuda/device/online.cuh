// Sums that depend on a row's maximum or mean, taken before that is known. Each is kept relative to what the thread has
// seen so far, and moved when that changes.
#pragma once
#include "math.cuh"

/// The sum of exp(x - c).
template <class T>
struct Exponentials {
  T greatest = -T(__uint_as_float(0x7F800000));
  T total = 0;
};

template <class T, int Count, class Exp>
DEVICE void take(Exponentials<T>& sum, const T (&x)[Count], const bool (&exists)[Count], Exp exp_of) {
  const T infinity = __uint_as_float(0x7F800000);
  T greatest = sum.greatest;
#pragma unroll
  for (int k = 0; k < Count; ++k) greatest = exists[k] ? maximum(greatest, x[k]) : greatest;
  // Subtracting an infinity from itself would give NaN, which a later finite element could not undo.
  const T shift = fabs(greatest) == infinity ? 0 : greatest;
  T part = 0;
#pragma unroll
  for (int k = 0; k < Count; ++k) part += exists[k] ? exp_of(x[k] - shift) : 0;
  sum.total = sum.total * exp(sum.greatest - shift) + part;
  sum.greatest = greatest;
}

template <class T>
DEVICE T exponentials_around(const Exponentials<T>& sum, T c) {
  return sum.total * exp(sum.greatest - c);
}

/// The sums of x - c and of its square. The first makes a move exact, however the mean was rounded.
template <class T>
struct Deviations {
  T count = 0;
  T centre = 0;
  T plain = 0;
  T squared = 0;
};

template <class T>
DEVICE T deviations_around(const Deviations<T>& sum, T c) {
  return sum.count == 0 ? 0 : sum.plain + sum.count * (sum.centre - c);
}

template <class T>
DEVICE T squares_around(const Deviations<T>& sum, T c) {
  return sum.count == 0 ? 0 : sum.squared + (sum.centre - c) * (sum.plain + deviations_around(sum, c));
}

template <class T, int Count>
DEVICE void take(Deviations<T>& sum, const T (&x)[Count], const bool (&exists)[Count]) {
  T count = sum.count, excess = sum.plain;
#pragma unroll
  for (int k = 0; k < Count; ++k) {
    count += exists[k];
    excess += exists[k] ? x[k] - sum.centre : 0;
  }
  const T centre = count == 0 ? 0 : sum.centre + excess / count;
  T plain = 0, squared = 0;
#pragma unroll
  for (int k = 0; k < Count; ++k) {
    const T deviation = exists[k] ? x[k] - centre : 0;
    plain += deviation;
    squared += deviation * deviation;
  }
  sum = {count, centre, deviations_around(sum, centre) + plain, squares_around(sum, centre) + squared};
}
