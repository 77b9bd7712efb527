//! The built-in functions of numbers, vectors and matrices.

use wgpu::naga::BinaryOperator::{Add, Divide, Less, Multiply, Subtract};
use wgpu::naga::{MathFunction, Scalar, ScalarKind, UnaryOperator};

use super::arithmetic::transposed;
use super::builder::{Builder, Number};
use super::lanewise::{by_integer, by_type, by_width, lanewise};
use crate::sim::program::Function;

/// The exponent that leaves a fraction between a half and 1.
fn exponent(value: f64) -> f64 {
    match value.is_normal() {
        true => (value.to_bits() >> 52 & 0x7ff) as f64 - 1022.0,
        false => 0.0,
    }
}

/// Those that are worked out in f64, whatever their type.
fn of_floats(function: MathFunction) -> Option<fn([f64; 3]) -> f64> {
    use MathFunction::*;
    Some(match function {
        Cos => |[a, ..]| a.cos(),
        Cosh => |[a, ..]| a.cosh(),
        Sin => |[a, ..]| a.sin(),
        Sinh => |[a, ..]| a.sinh(),
        Tan => |[a, ..]| a.tan(),
        Tanh => |[a, ..]| a.tanh(),
        Acos => |[a, ..]| a.acos(),
        Asin => |[a, ..]| a.asin(),
        Atan => |[a, ..]| a.atan(),
        Atan2 => |[a, b, _]| a.atan2(b),
        Asinh => |[a, ..]| a.asinh(),
        Acosh => |[a, ..]| a.acosh(),
        Atanh => |[a, ..]| a.atanh(),
        Radians => |[a, ..]| a.to_radians(),
        Degrees => |[a, ..]| a.to_degrees(),
        Ceil => |[a, ..]| a.ceil(),
        Floor => |[a, ..]| a.floor(),
        Round => |[a, ..]| a.round_ties_even(),
        Fract => |[a, ..]| a - a.floor(),
        Trunc => |[a, ..]| a.trunc(),
        Exp => |[a, ..]| a.exp(),
        Exp2 => |[a, ..]| a.exp2(),
        Log => |[a, ..]| a.ln(),
        Log2 => |[a, ..]| a.log2(),
        Pow => |[a, b, _]| a.powf(b),
        Ldexp => |[a, b, _]| a * b.exp2(),
        Sqrt => |[a, ..]| a.sqrt(),
        InverseSqrt => |[a, ..]| a.sqrt().recip(),
        Saturate => |[a, ..]| a.clamp(0.0, 1.0),
        Mix => |[a, b, t]| a * (1.0 - t) + b * t,
        Step => |[edge, a, _]| f64::from(edge <= a),
        SmoothStep => |[low, high, a]| {
            let t = ((a - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        },
        QuantizeToF16 => |[a, ..]| half::f16::from_f64(a).into(),
        _ => return None,
    })
}

fn float_function(function: fn([f64; 3]) -> f64, scalar: Scalar) -> Function {
    let function = match scalar.width {
        8 => lanewise(function),
        _ => lanewise(move |all: [f32; 3]| function(all.map(f64::from)) as f32),
    };
    function.costing(30)
}

/// Functions of an integer's bits. These are extended to 64, and `width` counts the real ones.
fn of_bits(function: MathFunction, scalar: Scalar) -> Option<Function> {
    use MathFunction::*;
    let (width, is_signed) = (8 * u32::from(scalar.width), scalar.kind == ScalarKind::Sint);
    let low = |count: u32| u64::MAX.checked_shr(64 - count).unwrap_or(0);
    let field = move |offset: u64, count: u64| {
        let offset = (offset as u32).min(width);
        (offset, (count as u32).min(width - offset))
    };
    let own = low(width);
    Some(match function {
        CountOneBits => lanewise(move |[a]: [u64; 1]| u64::from((a & own).count_ones())),
        CountLeadingZeros => {
            lanewise(move |[a]: [u64; 1]| u64::from((a & own).leading_zeros() + width - 64))
        }
        CountTrailingZeros => {
            lanewise(move |[a]: [u64; 1]| u64::from(a.trailing_zeros().min(width)))
        }
        ReverseBits => lanewise(move |[a]: [u64; 1]| a.reverse_bits() >> (64 - width)),
        FirstTrailingBit => {
            lanewise(|[a]: [u64; 1]| if a == 0 { u64::MAX } else { a.trailing_zeros().into() })
        }
        FirstLeadingBit => lanewise(move |[a]: [u64; 1]| {
            let is_negative = is_signed && a >> (width - 1) & 1 == 1;
            (own & if is_negative { !a } else { a }).checked_ilog2().map_or(u64::MAX, u64::from)
        }),
        ExtractBits => lanewise(move |[a, offset, count]: [u64; 3]| {
            let (offset, count) = field(offset, count);
            let bits = a.wrapping_shr(offset) & low(count);
            if is_signed && count > 0 && bits >> (count - 1) == 1 {
                bits | !low(count)
            } else {
                bits
            }
        }),
        InsertBits => lanewise(move |[a, new, offset, count]: [u64; 4]| {
            let (offset, count) = field(offset, count);
            let mask = low(count).wrapping_shl(offset);
            a & !mask | new.wrapping_shl(offset) & mask
        }),
        _ => return None,
    })
}

/// The type of a packed component, and for a normalised one the integer that stands for 1.
fn packing(function: MathFunction) -> (Scalar, Option<f64>) {
    use MathFunction::*;
    let of = |kind, width| Scalar { kind, width };
    match function {
        Pack4x8snorm | Unpack4x8snorm => (of(ScalarKind::Sint, 1), Some(127.0)),
        Pack4x8unorm | Unpack4x8unorm => (of(ScalarKind::Uint, 1), Some(255.0)),
        Pack2x16snorm | Unpack2x16snorm => (of(ScalarKind::Sint, 2), Some(32767.0)),
        Pack2x16unorm | Unpack2x16unorm => (of(ScalarKind::Uint, 2), Some(65535.0)),
        Pack2x16float | Unpack2x16float => (Scalar::F16, None),
        Pack4xI8 | Pack4xI8Clamp | Unpack4xI8 | Dot4I8Packed => (of(ScalarKind::Sint, 1), None),
        _ => (of(ScalarKind::Uint, 1), None),
    }
}

impl Builder {
    /// `rows` is those of the first argument, if that is a matrix.
    pub(super) fn math(
        &mut self,
        function: MathFunction,
        all: &[&[Number]],
        rows: usize,
    ) -> Vec<Number> {
        use MathFunction::*;
        let first = all[0];
        match function {
            Dot => vec![self.dot(first, all[1])],
            Dot4I8Packed | Dot4U8Packed => {
                let [left, right] = [first, all[1]].map(|word| self.unpack(function, word));
                vec![self.dot(&left, &right)]
            }
            Outer => self.matrix_product(first, all[1], 1),
            Cross => {
                let turned =
                    |vector: &[Number], by: usize| [0, 1, 2].map(|at| vector[(at + by) % 3]);
                let [plus, minus] = [1, 2].map(|by| {
                    self.componentwise(Multiply, &turned(first, by), &turned(all[1], 3 - by))
                });
                self.componentwise(Subtract, &plus, &minus)
            }
            Length => {
                let square = self.dot(first, first);
                vec![self.scalar_math(Sqrt, &[square])]
            }
            Distance => {
                let difference = self.componentwise(Subtract, first, all[1]);
                self.math(Length, &[&difference], 0)
            }
            Normalize => {
                let length = self.math(Length, all, 0);
                self.componentwise(Divide, first, &length)
            }
            FaceForward => {
                let product = self.dot(all[1], all[2]);
                let faces = self.with_constant(Less, product, 0.0);
                let [plus, minus] = [1.0, -1.0].map(|sign| self.like(product, sign));
                let sign = self.select(faces, plus, minus);
                self.componentwise(Multiply, first, &[sign])
            }
            Reflect => {
                let product = self.dot(all[1], first);
                let twice = self.binary(Add, product, product);
                let along = self.componentwise(Multiply, all[1], &[twice]);
                self.componentwise(Subtract, first, &along)
            }
            Refract => self.refract(first, all[1], all[2][0]),
            Transpose => transposed(first, rows),
            Determinant => vec![self.determinant(first)],
            Inverse => {
                let cofactors = Vec::from_iter((0..first.len()).map(|at| self.cofactor(first, at)));
                let determinant = self.dot(&first[..rows], &cofactors);
                self.componentwise(Divide, &transposed(&cofactors, rows), &[determinant])
            }
            Modf => {
                let whole = self.math(Trunc, all, 0);
                [self.componentwise(Subtract, first, &whole), whole].concat()
            }
            Frexp => {
                let split = |number: &Number| {
                    let [fraction, exponent] = [
                        |[a, ..]: [f64; 3]| a / exponent(a).exp2(),
                        |[a, ..]: [f64; 3]| exponent(a),
                    ]
                    .map(|part| self.apply(float_function(part, number.scalar), &[*number; 3]));
                    (fraction, self.convert(exponent, Scalar::I32))
                };
                let (fractions, exponents): (Vec<_>, Vec<_>) = first.iter().map(split).unzip();
                [fractions, exponents].concat()
            }
            Pack4x8snorm | Pack4x8unorm | Pack2x16snorm | Pack2x16unorm | Pack2x16float
            | Pack4xI8 | Pack4xU8 | Pack4xI8Clamp | Pack4xU8Clamp => self.pack(function, first),
            Unpack4x8snorm | Unpack4x8unorm | Unpack2x16snorm | Unpack2x16unorm
            | Unpack2x16float | Unpack4xI8 | Unpack4xU8 => self.unpack(function, first),
            _ => {
                let component = |at: usize| Vec::from_iter(all.iter().map(|it| it[at % it.len()]));
                (0..first.len()).map(|at| self.scalar_math(function, &component(at))).collect()
            }
        }
    }

    fn scalar_math(&mut self, function: MathFunction, all: &[Number]) -> Number {
        use MathFunction::*;
        let scalar = all[0].scalar;
        if let Some(of_floats) = of_floats(function) {
            let mut three = [0, 1, 2].map(|at| all[at % all.len()]);
            if function == Ldexp {
                three[1] = self.convert(three[1], scalar);
            }
            return self.apply(float_function(of_floats, scalar), &three);
        }
        if let Some(of_bits) = of_bits(function, scalar) {
            let wide = self.compute(of_bits.costing(6), all, Scalar::U64);
            return self.narrow(if scalar.width == 8 { wide } else { wide.word(0) }.with(scalar));
        }
        let function = match function {
            Clamp => return self.clamp(all[0], all[1], all[2]),
            Abs if scalar.kind == ScalarKind::Uint => return all[0],
            Abs if all[0].is_float() => {
                by_width!(scalar, f32, f64, lanewise(|[a]: [T; 1]| a.abs()))
            }
            Abs => by_width!(scalar, i32, i64, lanewise(|[a]: [T; 1]| a.wrapping_abs())),
            Min => by_type!(scalar, lanewise(|[a, b]: [T; 2]| a.min(b))),
            Max => by_type!(scalar, lanewise(|[a, b]: [T; 2]| a.max(b))),
            Sign if all[0].is_float() => {
                float_function(|[a, ..]| if a == 0.0 { a } else { a.signum() }, scalar)
            }
            Sign => by_width!(scalar, i32, i64, lanewise(|[a]: [T; 1]| a.signum())),
            Fma if scalar.width == 8 => lanewise(|[a, b, c]: [f64; 3]| a.mul_add(b, c)),
            // The product is exact in f64, and `mul_add` is a call on most builds.
            Fma => {
                lanewise(|[a, b, c]: [f32; 3]| (f64::from(a) * f64::from(b) + f64::from(c)) as f32)
            }
            _ => unreachable!("{function:?} is not a function of each component"),
        };
        self.apply(function, &[0, 1, 2].map(|at| all[at % all.len()]))
    }

    fn pack(&mut self, function: MathFunction, vector: &[Number]) -> Vec<Number> {
        let (scalar, one) = packing(function);
        let is_signed = scalar.kind == ScalarKind::Sint;
        let component = |number: &Number| {
            let mut number = *number;
            let range = match (one, function) {
                (Some(one), _) => {
                    let scaled = self.with_constant(Multiply, number, one);
                    number = self.scalar_math(MathFunction::Round, &[scaled]);
                    Some([if is_signed { -one } else { 0.0 }, one])
                }
                (_, MathFunction::Pack4xI8Clamp) => Some([-128.0, 127.0]),
                (_, MathFunction::Pack4xU8Clamp) => Some([0.0, 255.0]),
                _ => None,
            };
            if let Some([low, high]) =
                range.map(|range| range.map(|limit| self.like(number, limit)))
            {
                number = self.clamp(number, low, high);
            }
            self.convert(number, scalar)
        };
        let components = Vec::from_iter(vector.iter().map(component));
        self.bitcast(&components, Scalar::U32)
    }

    fn unpack(&mut self, function: MathFunction, word: &[Number]) -> Vec<Number> {
        let (scalar, one) = packing(function);
        let components = self.bitcast(word, scalar);
        let component = |number: Number| {
            let Some(one) = one else { return number.with(Scalar { width: 4, ..scalar }) };
            let float = self.convert(number, Scalar::F32);
            self.apply(lanewise(move |[a]: [f32; 1]| (a / one as f32).max(-1.0)), &[float])
        };
        components.into_iter().map(component).collect()
    }

    fn refract(&mut self, incident: &[Number], normal: &[Number], ratio: Number) -> Vec<Number> {
        let cosine = self.dot(normal, incident);
        // NaN where all is reflected.
        let factor = |[c, r, _]: [f64; 3]| r * c + (1.0 - r * r * (1.0 - c * c)).sqrt();
        let factor = self.apply(float_function(factor, ratio.scalar), &[cosine, ratio, ratio]);
        let [along, across] = [(incident, ratio), (normal, factor)]
            .map(|(vector, by)| self.componentwise(Multiply, vector, &[by]));
        let zeroed = |[a, ..]: [f64; 3]| if a.is_nan() { 0.0 } else { a };
        let bent = self.componentwise(Subtract, &along, &across);
        bent.into_iter().map(|it| self.apply(float_function(zeroed, it.scalar), &[it; 3])).collect()
    }

    fn determinant(&mut self, matrix: &[Number]) -> Number {
        if let [only] = matrix {
            return *only;
        }
        let cofactors =
            Vec::from_iter((0..matrix.len().isqrt()).map(|at| self.cofactor(matrix, at)));
        self.dot(matrix, &cofactors)
    }

    fn cofactor(&mut self, matrix: &[Number], at: usize) -> Number {
        let side = matrix.len().isqrt();
        let kept = (0..matrix.len())
            .filter(|other| other / side != at / side && other % side != at % side);
        let minor = self.determinant(&Vec::from_iter(kept.map(|other| matrix[other])));
        if (at / side + at % side).is_multiple_of(2) {
            minor
        } else {
            self.unary(UnaryOperator::Negate, minor)
        }
    }
}
