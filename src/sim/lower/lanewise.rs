//! Turns a function of numbers into one of registers.

use std::array::from_fn;

use crate::sim::program::Function;

/// A type that registers hold.
pub(super) trait Lane: Copy + 'static {
    const IS_WIDE: bool = size_of::<Self>() == 8;
    /// Below 64 bits, the high word is ignored.
    fn of_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! lanes {
    ($($ty:ty as $unsigned:ty),*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn of_bits(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $unsigned).to_ne_bytes())
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                <$unsigned>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}
lanes!(f32 as u32, i32 as u32, u32 as u32, f64 as u64, i64 as u64, u64 as u64);

impl Lane for bool {
    #[inline(always)]
    fn of_bits(bits: u64) -> Self {
        bits as u32 != 0
    }

    #[inline(always)]
    fn bits(self) -> u64 {
        self.into()
    }
}

/// Idle lanes between active ones are computed too, which lets the loop be vectorised. So
/// `function` must accept any bits.
pub(super) fn lanewise<const N: usize, A: Lane, R: Lane>(
    function: impl Fn([A; N]) -> R + Send + Sync + 'static,
) -> Function {
    Function::new(1, move |operands, results| {
        let (registers, span) = (operands.registers, operands.active.span());
        let (low, high) = results.split_at_mut(registers.lanes);
        let low = &mut low[span.clone()];
        let high = if R::IS_WIDE { &mut high[span.clone()] } else { high };
        let word = |argument: usize, word: usize| {
            &registers.get(operands.arguments[argument][word])[span.start..][..span.len()]
        };
        let (mut lows, mut highs) = ([&[][..]; N], [&[][..]; N]);
        for argument in 0..N {
            lows[argument] = word(argument, 0);
            highs[argument] = if A::IS_WIDE { word(argument, 1) } else { lows[argument] };
        }
        for lane in 0..span.len() {
            let bits = |at: usize| u64::from(highs[at][lane]) << 32 | u64::from(lows[at][lane]);
            let result = function(from_fn(|at| A::of_bits(bits(at)))).bits();
            low[lane] = result as u32;
            if R::IS_WIDE {
                high[lane] = (result >> 32) as u32;
            }
        }
    })
}

/// Evaluates an expression with `T` as the type that holds a scalar: the first one for a float, and
/// the second for an integer or a bool. With one expression, that is for both.
macro_rules! by_type {
    ($scalar:expr, $any:expr) => {
        by_type!($scalar, $any, $any)
    };
    ($scalar:expr, $float:expr, $integer:expr) => {
        match $scalar.kind {
            wgpu::naga::ScalarKind::Float => by_width!($scalar, f32, f64, $float),
            _ => by_integer!($scalar, $integer),
        }
    };
}

macro_rules! by_integer {
    ($scalar:expr, $body:expr) => {
        match $scalar.kind {
            wgpu::naga::ScalarKind::Sint => by_width!($scalar, i32, i64, $body),
            _ => by_width!($scalar, u32, u64, $body),
        }
    };
}

macro_rules! by_width {
    ($scalar:expr, $narrow:ty, $wide:ty, $body:expr) => {
        if $scalar.width == 8 {
            type T = $wide;
            $body
        } else {
            type T = $narrow;
            $body
        }
    };
}
pub(super) use {by_integer, by_type, by_width};
