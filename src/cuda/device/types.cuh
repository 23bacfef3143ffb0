#pragma once

#define DEVICE static __device__ __forceinline__

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;
// Half precision is only moved and converted, so its bits are enough.
using f16 = u16;
using bf16 = u16;

/// What one access moves. An access of one or two bytes uses the low end of a word.
template <int Count>
struct Words {
  u32 at[Count];
};
