#pragma once
#include <algorithm>
#include <iterator>
#include <numeric>
#include <type_traits>
#include <vector>

namespace ferrite {

/// The number of items, as the type that ranks, operands and instructions are numbered in.
template <class Range>
int length(const Range& items) {
  return static_cast<int>(std::size(items));
}

template <class Range, class Item>
bool contains(const Range& items, const Item& item) {
  return std::find(std::begin(items), std::end(items), item) != std::end(items);
}

template <class Range, class Function>
auto mapped(const Range& items, Function function) {
  std::vector<std::decay_t<decltype(function(*std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(function(item));
  return results;
}

/// `begin` up to but excluding `end`.
inline std::vector<int> sequence(int begin, int end) {
  std::vector<int> numbers(std::max(0, end - begin));
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}

}  // namespace ferrite
