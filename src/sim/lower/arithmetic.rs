//! Operators and conversions on scalars, as WGSL defines them.

use half::f16;
use wgpu::naga::{BinaryOperator, Scalar, ScalarKind, UnaryOperator};

use super::builder::{Builder, Number};
use super::lanewise::{Lane, by_integer, by_type, by_width, lanewise};
use crate::sim::program::{Function, Meaning};

fn operator(operator: BinaryOperator, scalar: Scalar) -> Function {
    use BinaryOperator::*;
    macro_rules! of {
        ($by:ident, |$a:ident, $b:ident| $($body:expr),+) => {
            $by!(scalar, $(lanewise(|[$a, $b]: [T; 2]| $body)),+)
        };
    }
    match operator {
        Add => of!(by_type, |a, b| a + b, a.wrapping_add(b)),
        Subtract => of!(by_type, |a, b| a - b, a.wrapping_sub(b)),
        Multiply => of!(by_type, |a, b| a * b, a.wrapping_mul(b)),
        Divide => of!(by_type, |a, b| a / b, a.checked_div(b).unwrap_or(a)).costing(8),
        Modulo => of!(by_type, |a, b| a % b, a.checked_rem(b).unwrap_or(0)).costing(8),
        Equal => of!(by_type, |a, b| a == b),
        NotEqual => of!(by_type, |a, b| a != b),
        Less => of!(by_type, |a, b| a < b),
        LessEqual => of!(by_type, |a, b| a <= b),
        Greater => of!(by_type, |a, b| a > b),
        GreaterEqual => of!(by_type, |a, b| a >= b),
        And | LogicalAnd => of!(by_integer, |a, b| a & b),
        InclusiveOr | LogicalOr => of!(by_integer, |a, b| a | b),
        ExclusiveOr => of!(by_integer, |a, b| a ^ b),
        ShiftLeft => of!(by_integer, |a, b| a.wrapping_shl(b as _)),
        ShiftRight => of!(by_integer, |a, b| a.wrapping_shr(b as _)),
    }
}

/// How atomics and subgroup operations fold two values into one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    Add,
    Subtract,
    Multiply,
    Min,
    Max,
    And,
    Or,
    Xor,
    Replace,
}

impl Fold {
    pub(super) fn function(self, scalar: Scalar) -> fn(u64, u64) -> u64 {
        macro_rules! of {
            (|$a:ident, $b:ident| $($body:expr),+) => {
                by_type!(scalar, $(|a, b| {
                    let ($a, $b) = (T::of_bits(a), T::of_bits(b));
                    T::bits($body)
                }),+)
            };
        }
        match self {
            Self::Add => of!(|a, b| a + b, a.wrapping_add(b)),
            Self::Subtract => of!(|a, b| a - b, a.wrapping_sub(b)),
            Self::Multiply => of!(|a, b| a * b, a.wrapping_mul(b)),
            Self::Min => of!(|a, b| a.min(b)),
            Self::Max => of!(|a, b| a.max(b)),
            Self::And => |a, b| a & b,
            Self::Or => |a, b| a | b,
            Self::Xor => |a, b| a ^ b,
            Self::Replace => |_, b| b,
        }
    }
}

fn half_bits([value]: [f32; 1]) -> u32 {
    f16::from_f32(value).to_bits().into()
}

fn half_value([bits]: [u32; 1]) -> f32 {
    f16::from_bits(bits as u16).to_f32()
}

impl Builder {
    /// Rounds or wraps a result to its type.
    pub(super) fn narrow(&mut self, number: Number) -> Number {
        let spare = 32u32.saturating_sub(8 * u32::from(number.scalar.width));
        let function = match number.scalar.kind {
            _ if spare == 0 => return number,
            ScalarKind::Float => lanewise(|value| half_value([half_bits(value)])).costing(16),
            ScalarKind::Sint => lanewise(move |[a]: [i32; 1]| a << spare >> spare),
            ScalarKind::Uint => lanewise(move |[a]: [u32; 1]| a << spare >> spare),
            _ => return number,
        };
        self.compute(function, &[number], number.scalar)
    }

    /// A function whose result has the type of its first argument.
    pub(super) fn apply(&mut self, function: Function, arguments: &[Number]) -> Number {
        let result = self.compute(function, arguments, arguments[0].scalar);
        self.narrow(result)
    }

    /// The bits that memory holds for a number.
    pub(super) fn encode(&mut self, number: Number) -> Number {
        match number.scalar {
            Scalar::F16 => self.compute(lanewise(half_bits).costing(8), &[number], Scalar::F16),
            _ => number,
        }
    }

    pub(super) fn decode(&mut self, bits: Number) -> Number {
        match bits.scalar {
            Scalar::F16 => self.compute(lanewise(half_value).costing(8), &[bits], Scalar::F16),
            _ => self.narrow(bits),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOperator, left: Number, right: Number) -> Number {
        use BinaryOperator::*;
        let scalar = left.scalar;
        let is_comparison =
            matches!(op, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual);
        let meaning = match scalar {
            Scalar::I32 | Scalar::U32 => {
                Meaning::Integer { operator: op, is_signed: scalar == Scalar::I32 }
            }
            _ => Meaning::Opaque,
        };
        let ty = if is_comparison { Scalar::BOOL } else { scalar };
        let result = self.compute_many(operator(op, scalar), meaning, &[left, right], &[ty]);
        self.narrow(result[0])
    }

    pub(super) fn with_constant(&mut self, op: BinaryOperator, left: Number, right: f64) -> Number {
        let right = self.like(left, right);
        self.binary(op, left, right)
    }

    /// Applies an operator between all of the numbers, from the left.
    pub(super) fn reduce(&mut self, op: BinaryOperator, all: &[Number]) -> Number {
        all[1..].iter().fold(all[0], |left, right| self.binary(op, left, *right))
    }

    pub(super) fn unary(&mut self, op: UnaryOperator, number: Number) -> Number {
        let function = match op {
            UnaryOperator::Negate => by_type!(
                number.scalar,
                lanewise(|[a]: [T; 1]| -a),
                lanewise(|[a]: [T; 1]| a.wrapping_neg())
            ),
            UnaryOperator::LogicalNot => lanewise(|[a]: [bool; 1]| !a),
            UnaryOperator::BitwiseNot => by_integer!(number.scalar, lanewise(|[a]: [T; 1]| !a)),
        };
        self.apply(function, &[number])
    }

    pub(super) fn select(&mut self, condition: Number, accept: Number, reject: Number) -> Number {
        let function = by_width!(
            accept.scalar,
            u32,
            u64,
            lanewise(|[condition, a, b]: [T; 3]| if condition == 0 { b } else { a })
        );
        self.compute(function, &[condition, accept, reject], accept.scalar)
    }

    pub(super) fn convert(&mut self, mut number: Number, to: Scalar) -> Number {
        if to.kind == ScalarKind::Bool {
            return self.with_constant(BinaryOperator::NotEqual, number, 0.0);
        }
        if number.is_float() && to.kind != ScalarKind::Float {
            // The greatest integer that the float's type holds too.
            let bits = 8 * i32::from(to.width) - i32::from(to.kind == ScalarKind::Sint);
            let (digits, most) = match number.scalar.width {
                2 => (11, f16::MAX.into()),
                4 => (24, f64::MAX),
                _ => (53, f64::MAX),
            };
            let high = (2f64.powi(bits) - 2f64.powi((bits - digits).max(0))).min(most);
            let low = if to.kind == ScalarKind::Sint { (-2f64.powi(bits)).max(-most) } else { 0.0 };
            let [low, high] = [low, high].map(|limit| self.like(number, limit));
            number = self.clamp(number, low, high);
        }
        #[allow(clippy::unnecessary_cast)]
        let function = by_type!(number.scalar, {
            type From = T;
            by_type!(to, lanewise(|[a]: [From; 1]| a as T))
        });
        let converted = self.compute(function, &[number], to);
        self.narrow(converted)
    }

    pub(super) fn clamp(&mut self, number: Number, low: Number, high: Number) -> Number {
        let function =
            by_type!(number.scalar, lanewise(|[a, low, high]: [T; 3]| a.max(low).min(high)));
        self.apply(function, &[number, low, high])
    }

    /// The bits of some numbers as others, the first in the lowest bits.
    pub(super) fn bitcast(&mut self, numbers: &[Number], to: Scalar) -> Vec<Number> {
        let from = numbers[0].scalar;
        if from.width == to.width {
            let cast = |number: &Number| {
                let bits = self.encode(*number).with(to);
                self.decode(bits)
            };
            return numbers.iter().map(cast).collect();
        }
        let (from_bits, to_bits) = (8 * u32::from(from.width), 8 * u32::from(to.width));
        let mut results = Vec::new();
        for group in numbers.chunks((to.width / from.width).max(1).into()) {
            let field = |(number, at): (&Number, u32)| {
                let bits = self.encode(*number);
                let place = move |[bits]: [u64; 1]| {
                    (bits & u64::MAX >> (64 - from_bits)) << (at * from_bits)
                };
                self.compute(lanewise(place), &[bits], Scalar::U64)
            };
            let fields = Vec::from_iter(group.iter().zip(0..).map(field));
            let whole = self.reduce(BinaryOperator::InclusiveOr, &fields);
            for at in 0..(from_bits / to_bits).max(1) {
                let part =
                    self.with_constant(BinaryOperator::ShiftRight, whole, (at * to_bits).into());
                let part = if to.width == 8 { part } else { part.word(0) };
                results.push(self.decode(part.with(to)));
            }
        }
        results
    }

    pub(super) fn dot(&mut self, left: &[Number], right: &[Number]) -> Number {
        let product = |(a, b): (&Number, &Number)| self.binary(BinaryOperator::Multiply, *a, *b);
        let products = Vec::from_iter(left.iter().zip(right).map(product));
        self.reduce(BinaryOperator::Add, &products)
    }

    /// An operator on each pair of components. A lone number stands for all of them.
    pub(super) fn componentwise(
        &mut self,
        op: BinaryOperator,
        left: &[Number],
        right: &[Number],
    ) -> Vec<Number> {
        let at =
            |index: usize| self.binary(op, left[index % left.len()], right[index % right.len()]);
        (0..left.len().max(right.len())).map(at).collect()
    }

    /// Both are stored by columns. `inner` is the columns of the left, and the rows of the right.
    pub(super) fn matrix_product(
        &mut self,
        left: &[Number],
        right: &[Number],
        inner: usize,
    ) -> Vec<Number> {
        let rows = transposed(left, left.len() / inner);
        let pairs =
            right.chunks(inner).flat_map(|column| rows.chunks(inner).map(move |row| (row, column)));
        pairs.map(|(row, column)| self.dot(row, column)).collect()
    }
}

pub(super) fn transposed(matrix: &[Number], rows: usize) -> Vec<Number> {
    (0..rows).flat_map(|row| matrix[row..].iter().step_by(rows).copied()).collect()
}
