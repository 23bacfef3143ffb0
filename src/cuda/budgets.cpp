#include "cuda/budgets.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "symbolic/translate.h"

namespace ferrite::cuda {

int64_t typical(const Expr& count, int64_t at_least) {
  return std::max<int64_t>(1, count.is_constant() ? count.constant() : std::max(estimate(count), at_least));
}

int limited(int64_t value, int least, int most) {
  return static_cast<int>(std::clamp<int64_t>(value, least, std::max(least, most)));
}

int power_of_two(int64_t value, int least, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(limited(value, least, most))));
}

int dividing_width(const Expr& count, int widest) { return static_cast<int>(std::gcd(known_factor(count), widest)); }

int widest_vector(const Traffic& traffic, bool aligned) { return aligned ? traffic.vector_width() : 1; }

int bytes_per_point(const Traffic& traffic) { return std::max(traffic.loaded_bytes, traffic.element_bytes); }

int affordable_units(const Traffic& traffic, int points_per_unit, int most) {
  return limited(kCodeBudget / (points_per_unit * std::max(1, traffic.instructions)), 1, most);
}

int most_held_elements(const Traffic& traffic) {
  constexpr int kMostElements = 32;
  constexpr int kMostLoadedValues = 64;
  const int words = std::max(1, traffic.loads) * (traffic.element_bytes == 8 ? 2 : 1);
  return limited(kMostLoadedValues / words, traffic.vector_width(), kMostElements);
}

int loop_units(const Traffic& traffic, int width, int64_t per_thread, int bytes_in_flight) {
  const int most = limited(bytes_in_flight / (width * bytes_per_point(traffic)), 1,
                           2 * affordable_units(traffic, width, kMostUnits));
  return static_cast<int>(divide_up(per_thread, divide_up(per_thread, most)));
}

}  // namespace ferrite::cuda
