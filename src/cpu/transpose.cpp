#include "cpu/transpose.h"

#include <array>

#include "cpu/notation.h"

namespace ferrite::cpu {
namespace {

constexpr int kHalf = kTransposeBlock / 2;
constexpr int kColumnsAhead = 32;

/// Alternates runs of `run` lanes from `a` and `b`, taking the lower or the upper two lanes of every four.
Value unpack(Value a, Value b, int run, int upper) {
  return shuffle(a, b, kTransposeBlock, [&](int lane) {
    const int within = lane % kHalf;
    const int source = within / run % 2;
    return (source * kTransposeBlock) + (lane - within) + (2 * upper) + (run == 1 ? within / 2 : within % 2);
  });
}

/// Transposes two squares of four side by side. Loading half vectors saves the shuffles that would cross halves.
std::array<Value, kHalf> transpose_halves(const std::vector<Value>& in) {
  const std::array pairs{unpack(in[0], in[1], 1, 0), unpack(in[2], in[3], 1, 0), unpack(in[0], in[1], 1, 1),
                         unpack(in[2], in[3], 1, 1)};
  return {unpack(pairs[0], pairs[1], 2, 0), unpack(pairs[0], pairs[1], 2, 1), unpack(pairs[2], pairs[3], 2, 0),
          unpack(pairs[2], pairs[3], 2, 1)};
}

void transpose_square(Pointer from, Value from_pitch, Pointer to, Value to_pitch) {
  Builder& builder = *from_pitch.builder;
  for (const int first_row : {0, kHalf}) {
    const auto half = [&](int column) {
      return builder.load(builder.offset(from, (from_pitch * column) + first_row), kHalf);
    };
    const auto halves = mapped(sequence(0, kHalf), [&](int k) {
      const Value low = half(k);
      return concatenate(low, half(kHalf + k));
    });
    int64_t next = first_row;
    for (const Value& whole : transpose_halves(halves)) builder.store(builder.offset(to, to_pitch * next++), whole);
  }
}

}  // namespace

void transpose_squares(const Matrix& from, const Matrix& to, Value rows, Value columns) {
  const Value zero = like(rows, 0);
  loop_at_least_once(zero, rows, kTransposeBlock, [&](Value row) {
    loop_at_least_once(zero, columns, kTransposeBlock, [&](Value column) {
      // NOLINTNEXTLINE(readability-suspicious-call-argument): that is what transposing means
      transpose_square(from.at(column, row), like(row, from.pitch), to.at(row, column), like(row, to.pitch));
    });
  });
}

void transpose(Pointer from, Value from_pitch, Pointer to, Value to_pitch, Value rows, Value columns) {
  Builder& builder = *rows.builder;
  const auto source = [&](Value row, Value column) { return builder.offset(from, (column * from_pitch) + row); };
  const auto target = [&](Value row, Value column) { return builder.offset(to, (row * to_pitch) + column); };
  // The last square of each side steps back to fit.
  const auto for_each_square = [&](int side, const std::function<void(Value, Value)>& visit) {
    loop_at_least_once(builder.constant(0), columns, side, [&](Value column) {
      const Value first_column = side == 1 ? column : min(column, columns - side);
      loop_at_least_once(builder.constant(0), rows, side,
                         [&](Value row) { visit(side == 1 ? row : min(row, rows - side), first_column); });
    });
  };
  const auto copy_block = [&](Value row, Value column) {
    // The runs are too short for the processor to foresee. Two squares share their lines, and each asks for half.
    const Value ahead = column + kColumnsAhead + ((row & kTransposeBlock) >> 1);
    for (int k = 0; k < kHalf; ++k) builder.prefetch(source(row | ((2 * kTransposeBlock) - 1), ahead + k), 1);
    transpose_square(source(row, column), from_pitch, target(row, column), to_pitch);
  };
  const auto copy_element = [&](Value row, Value column) {
    builder.store(target(row, column), builder.load(source(row, column)));
  };
  builder.when((rows >= kTransposeBlock) & (columns >= kTransposeBlock),
               [&] { for_each_square(kTransposeBlock, copy_block); }, [&] { for_each_square(1, copy_element); });
}

}  // namespace ferrite::cpu
