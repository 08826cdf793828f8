#include "weights/cast.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>

namespace rung::weights {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// A signed format of few enough bits to tabulate.
struct SmallFloat {
  enum class Specials { kIeee, kAllOnesIsNan, kNegativeZeroIsNan };
  int exponent_bits;
  int fraction_bits;
  int bias;
  Specials specials;

  float decode(unsigned bits) const {
    const unsigned sign_bit = 1U << (exponent_bits + fraction_bits);
    const unsigned magnitude = bits & (sign_bit - 1);
    const int exponent = static_cast<int>(magnitude >> fraction_bits);
    const unsigned fraction = bits & ((1U << fraction_bits) - 1);
    if (specials == Specials::kAllOnesIsNan && magnitude == sign_bit - 1) return kNan;
    if (specials == Specials::kNegativeZeroIsNan && bits == sign_bit) return kNan;
    const unsigned significand = exponent == 0 ? fraction : fraction | 1U << fraction_bits;
    float value =
        std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fraction_bits);
    if (specials == Specials::kIeee && exponent == (1 << exponent_bits) - 1) {
      value = fraction == 0 ? std::numeric_limits<float>::infinity() : kNan;
    }
    return (bits & sign_bit) != 0 ? -value : value;
  }

  std::vector<float> table() const {
    std::vector<float> values(std::size_t{2} << (exponent_bits + fraction_bits));
    for (unsigned bits = 0; bits < values.size(); ++bits) values[bits] = decode(bits);
    return values;
  }
};

std::vector<float> powers_of_two() {
  std::vector<float> values(256, kNan);
  for (int bits = 0; bits < 255; ++bits) values[bits] = std::ldexp(1.0F, bits - 127);
  return values;
}

// Every value of a small format, by its bits; null for other dtypes.
const std::vector<float>* value_table(Dtype dtype) {
  using enum SmallFloat::Specials;
  static const std::map<Dtype, std::vector<float>> kTables{
      {Dtype::kFloat16, SmallFloat{5, 10, 15, kIeee}.table()},
      {Dtype::kFloat8E5m2, SmallFloat{5, 2, 15, kIeee}.table()},
      {Dtype::kFloat8E5m2fnuz, SmallFloat{5, 2, 16, kNegativeZeroIsNan}.table()},
      {Dtype::kFloat8E4m3fn, SmallFloat{4, 3, 7, kAllOnesIsNan}.table()},
      {Dtype::kFloat8E4m3fnuz, SmallFloat{4, 3, 8, kNegativeZeroIsNan}.table()},
      {Dtype::kFloat8E8m0fnu, powers_of_two()}};
  const auto found = kTables.find(dtype);
  return found == kTables.end() ? nullptr : &found->second;
}

std::uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

std::uint16_t to_float16(float value) {
  const float magnitude = std::abs(value);
  const auto bits = std::bit_cast<std::uint32_t>(magnitude);
  std::uint32_t half = (bits - ((127 - 15) << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
  // Floats near 0.5 lie as far apart as subnormal halves do, so adding it rounds to one.
  if (magnitude < 0x1p-14F) half = std::bit_cast<std::uint32_t>(magnitude + 0.5F) & 0x7FF;
  if (magnitude >= 0x1p16F) half = 0x7C00;
  if (std::isnan(value)) half = 0x7E00;
  return half | (std::signbit(value) ? 0x8000 : 0);
}

template <typename From, typename Decode>
void decode_each(std::string_view bytes, std::vector<double>& values, Decode decode) {
  values.resize(bytes.size() / sizeof(From));
  for (std::size_t i = 0; i < values.size(); ++i) {
    From bits;
    std::memcpy(&bits, bytes.data() + i * sizeof bits, sizeof bits);
    values[i] = decode(bits);
  }
}

void decode_numbers(std::string_view bytes, Dtype dtype, std::vector<double>& values) {
  using enum Dtype;
  const std::identity same;
  const std::vector<float>* table = value_table(dtype == kComplex32 ? kFloat16 : dtype);
  const auto look_up = [table](unsigned bits) { return (*table)[bits]; };
  const auto widen = [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); };
  switch (dtype) {
    case kFloat64:
    case kComplex128:
      return decode_each<double>(bytes, values, same);
    case kFloat32:
    case kComplex64:
      return decode_each<float>(bytes, values, same);
    case kBfloat16:
    case kBcomplex32:
      return decode_each<std::uint16_t>(bytes, values, widen);
    case kFloat16:
    case kComplex32:
      return decode_each<std::uint16_t>(bytes, values, look_up);
    case kInt64:
      return decode_each<std::int64_t>(bytes, values, same);
    case kInt32:
      return decode_each<std::int32_t>(bytes, values, same);
    case kInt16:
      return decode_each<std::int16_t>(bytes, values, same);
    case kInt8:
      return decode_each<std::int8_t>(bytes, values, same);
    case kUint64:
      return decode_each<std::uint64_t>(bytes, values, same);
    case kUint32:
      return decode_each<std::uint32_t>(bytes, values, same);
    case kUint16:
      return decode_each<std::uint16_t>(bytes, values, same);
    default:
      if (table != nullptr) return decode_each<std::uint8_t>(bytes, values, look_up);
      return decode_each<std::uint8_t>(bytes, values, same);
  }
}

// Converts a block at a time on the way to another sink.
class CastingSink final : public Sink {
 public:
  CastingSink(Dtype from, Dtype to, Sink& out) : from_(from), to_(to), out_(&out) {}

  bool overflowed() const { return overflowed_; }

  void write(std::string_view bytes) override {
    const std::size_t block = 4096 * info(from_).size;
    for (std::size_t done = 0; done < bytes.size(); done += block) {
      decode_numbers(bytes.substr(done, block), from_, values_);
      // PyTorch too reaches the 16-bit formats by way of float.
      if (to_ == Dtype::kFloat16) encode<float, to_float16>(0x1.FFEp15F);
      if (to_ == Dtype::kBfloat16) encode<float, to_bfloat16>(0x1.FFp127F);
      if (to_ == Dtype::kFloat32) encode<float, std::identity{}>(HUGE_VALF);
      if (to_ == Dtype::kFloat64) encode<double, std::identity{}>(HUGE_VAL);
    }
  }

 private:
  // `too_large` is the least magnitude that rounds to infinity.
  template <typename Via, auto kEncode>
  void encode(Via too_large) {
    using To = std::decay_t<decltype(kEncode(Via()))>;
    encoded_.resize(values_.size() * sizeof(To));
    char* next = encoded_.data();
    bool overflowed = false;
    for (const double value : values_) {
      const auto narrow = static_cast<Via>(value);
      overflowed |= std::abs(narrow) >= too_large && std::isfinite(value);
      const To bits = kEncode(narrow);
      std::memcpy(next, &bits, sizeof bits);
      next += sizeof bits;
    }
    overflowed_ |= overflowed;
    out_->write(encoded_);
  }

  Dtype from_;
  Dtype to_;
  Sink* out_;
  std::vector<double> values_;
  std::string encoded_;
  bool overflowed_ = false;
};

bool is_cast_target(Dtype dtype) {
  return dtype == Dtype::kFloat16 || dtype == Dtype::kBfloat16 || dtype == Dtype::kFloat32 ||
         dtype == Dtype::kFloat64;
}

}  // namespace

bool is_castable(Dtype dtype) { return is_cast_target(dtype) || value_table(dtype) != nullptr; }

Tensor cast(const Tensor& tensor, Dtype to, std::function<void()> on_overflow) {
  if (tensor.dtype() == to) return tensor;
  if (!is_castable(tensor.dtype()) || !is_cast_target(to)) {
    throw InputError("cannot convert {} to {}.", info(tensor.dtype()).name, info(to).name);
  }
  return Tensor::computed(to, tensor.shape(),
                          [tensor, to, on_overflow = std::move(on_overflow)](Sink& out) {
                            CastingSink sink(tensor.dtype(), to, out);
                            tensor.write_to(sink);
                            if (sink.overflowed() && on_overflow) on_overflow();
                          });
}

std::vector<double> to_doubles(std::string_view elements, Dtype dtype) {
  std::vector<double> values;
  decode_numbers(elements, dtype, values);
  return values;
}

}  // namespace rung::weights
