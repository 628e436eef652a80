#pragma once

#include <cstdint>

namespace warpline::numerics {

/// A read-modify-write of one lane, as an L2 slice or shared memory carries it out.
struct AtomicOp {
  enum class Kind : std::uint8_t {
    kAdd,
    kMin,
    kMax,
    kIncrement,
    kDecrement,
    kAnd,
    kOr,
    kXor,
    kExchange,
    kCompareAndSwap
  };
  enum class Type : std::uint8_t { kU16, kU32, kS32, kU64, kS64, kB128, kF16, kBf16, kF32, kF64 };

  Kind kind = Kind::kAdd;
  Type type = Type::kU32;
  /// Bytes per lane, at most 16. Packed and vector forms hold several elements of `type`.
  std::uint8_t bytes = 4;
  /// f32 additions flush subnormals in global memory, and keep them in shared memory.
  bool flush_subnormals = false;
  /// There an SM's own lanes add f64, which make a NaN quiet. The L2 passes it on as it is.
  bool is_in_shared_memory = false;
};

/// Updates the `op.bytes` bytes at `memory`. Only compare-and-swap reads `compare`.
void apply_atomic(const AtomicOp& op, std::uint8_t* memory, const std::uint8_t* operand,
                  const std::uint8_t* compare);

}  // namespace warpline::numerics
