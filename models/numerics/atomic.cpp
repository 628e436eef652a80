#include "models/numerics/atomic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "models/numerics/float_arithmetic.h"

namespace warpline::numerics {
namespace {

using Kind = AtomicOp::Kind;

template <class Integer>
Integer combine_integers(Kind kind, Integer old, Integer operand) {
  switch (kind) {
    case Kind::kMin: return std::min(old, operand);
    case Kind::kMax: return std::max(old, operand);
    case Kind::kIncrement: return old >= operand ? 0 : static_cast<Integer>(old + 1);
    case Kind::kDecrement:
      return old == 0 || old > operand ? operand : static_cast<Integer>(old - 1);
    case Kind::kAnd: return old & operand;
    case Kind::kOr: return old | operand;
    case Kind::kXor: return old ^ operand;
    default: return static_cast<Integer>(static_cast<Bits>(old) + static_cast<Bits>(operand));
  }
}

Bits combine_floats(const AtomicOp& op, FloatFormat format, Bits old, Bits operand) {
  if (op.kind == Kind::kMin) return minimum(format, old, operand);
  if (op.kind == Kind::kMax) return maximum(format, old, operand);
  if (format == kF64 && op.is_in_shared_memory) return add(format, operand, old);
  if (format == kF64 && (format.is_nan(operand) || format.is_nan(old))) {
    return format.is_nan(operand) ? operand : old;
  }
  if (format != kF32) return add(format, old, operand);

  const auto flush = [&](Bits x) { return op.flush_subnormals ? kF32.flushed(x) : x; };
  const auto value = [&](Bits x) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(flush(x)));
  };
  // A subnormal sum is exact, so it may be flushed after the host has rounded it.
  const float sum = value(old) + value(operand);
  return std::isnan(sum) ? kF32.nan() : flush(std::bit_cast<std::uint32_t>(sum));
}

/// Replaces each element in memory with `combine` of it and the operand's element.
template <class Element, class Combine>
void update(const AtomicOp& op, std::uint8_t* memory, const std::uint8_t* operand,
            const Combine& combine) {
  for (std::size_t offset = 0; offset < op.bytes; offset += sizeof(Element)) {
    Element old;
    Element other;
    std::memcpy(&old, memory + offset, sizeof old);
    std::memcpy(&other, operand + offset, sizeof other);
    const auto result = static_cast<Element>(combine(old, other));
    std::memcpy(memory + offset, &result, sizeof result);
  }
}

}  // namespace

void apply_atomic(const AtomicOp& op, std::uint8_t* memory, const std::uint8_t* operand,
                  const std::uint8_t* compare) {
  if (op.kind == Kind::kExchange || op.kind == Kind::kCompareAndSwap) {
    if (op.kind == Kind::kExchange || std::memcmp(memory, compare, op.bytes) == 0) {
      std::memcpy(memory, operand, op.bytes);
    }
    return;
  }

  const auto integers = [&op](auto old, auto other) {
    return combine_integers(op.kind, old, other);
  };
  const auto floats = [&op](FloatFormat format) {
    return [&op, format](Bits old, Bits other) { return combine_floats(op, format, old, other); };
  };
  switch (op.type) {
    case AtomicOp::Type::kU16: return update<std::uint16_t>(op, memory, operand, integers);
    case AtomicOp::Type::kU32: return update<std::uint32_t>(op, memory, operand, integers);
    case AtomicOp::Type::kS32: return update<std::int32_t>(op, memory, operand, integers);
    case AtomicOp::Type::kU64:
    case AtomicOp::Type::kB128: return update<std::uint64_t>(op, memory, operand, integers);
    case AtomicOp::Type::kS64: return update<std::int64_t>(op, memory, operand, integers);
    case AtomicOp::Type::kF16: return update<std::uint16_t>(op, memory, operand, floats(kF16));
    case AtomicOp::Type::kBf16: return update<std::uint16_t>(op, memory, operand, floats(kBf16));
    case AtomicOp::Type::kF32: return update<std::uint32_t>(op, memory, operand, floats(kF32));
    case AtomicOp::Type::kF64: return update<std::uint64_t>(op, memory, operand, floats(kF64));
  }
}

}  // namespace warpline::numerics
