// Several launches of one kernel in one grid. program/launch_table.h lays out the table.
#pragma once
#include "types.cuh"

template <int Count>
struct LaunchTable {
  i64 at[Count];
};

/// Where the entry of `Pitch` words begins that this block belongs to.
template <int Pitch, int Count>
DEVICE u32 find_entry(const LaunchTable<Count>& table) {
  u32 low = 0, high = u32(table.at[0]);
  while (high - low > 1) {
    const u32 middle = (low + high) / 2;
    const bool is_later = u32(table.at[1 + middle * Pitch]) > blockIdx.x;
    low = is_later ? low : middle;
    high = is_later ? middle : high;
  }
  return 1 + low * Pitch;
}

template <class T>
DEVICE T from_word(i64 word) {
  union {
    i64 word;
    T value;
  } both{word};
  return both.value;
}
