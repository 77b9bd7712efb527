//! Every colour in the window and in exported figures, named by role.

pub(crate) use crate::base::colormap::{Rgb, sequential};
use crate::report::{Declaration, Selection};

/// A colour's role in a figure; a [`Palette`] makes it a colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColourRole {
    Series(usize),
    Good,
    Warning,
    Bad,
    /// Guides and other things that are not data.
    Muted,
}

impl ColourRole {
    /// A variant has one colour everywhere: the main GPU one has the first, the CPU baseline the
    /// second, and the rest follow in the order that their workload declares them.
    pub(crate) fn of_variant<'d>(
        declaration: impl Into<Option<&'d Declaration>>,
        cases: &Selection<'_>,
        variant: &str,
    ) -> Self {
        let mut order = indexmap::IndexSet::new();
        if let Some(Declaration { roles, variants, .. }) = declaration.into() {
            order.extend(roles.main_gpu.into_iter().chain(roles.cpu_baseline));
            order.extend(variants.iter().map(|variant| variant.name));
        }
        let place = order.get_index_of(variant).or_else(|| {
            order.extend(cases.report.select_all().variants());
            order.get_index_of(variant)
        });
        place.map_or(Self::Muted, Self::Series)
    }
}

pub(crate) struct Palette {
    pub background: Rgb,
    /// Cards and plots.
    pub surface: Rgb,
    /// Controls, and rows under the pointer.
    pub raised: Rgb,
    pub outline: Rgb,
    pub text: Rgb,
    pub muted: Rgb,
    pub accent: Rgb,
    pub on_accent: Rgb,
    pub good: Rgb,
    pub warning: Rgb,
    pub bad: Rgb,
    /// After Okabe and Ito's colour-blind-safe set.
    series: [Rgb; 8],
}

const fn rgb(hex: u32) -> Rgb {
    [(hex >> 16) as u8, (hex >> 8) as u8, hex as u8]
}

pub(crate) const DARK: Palette = Palette {
    background: rgb(0x11151c),
    surface: rgb(0x1a202a),
    raised: rgb(0x273040),
    outline: rgb(0x323c4d),
    text: rgb(0xe4e9f0),
    muted: rgb(0x9aa7b8),
    accent: rgb(0x56b4e9),
    on_accent: rgb(0x0b1016),
    good: rgb(0x3fc9a0),
    warning: rgb(0xf0b73f),
    bad: rgb(0xff7a66),
    series: [
        rgb(0x56b4e9),
        rgb(0xf0a424),
        rgb(0x2fbf96),
        rgb(0xdd8cb9),
        rgb(0xf0e442),
        rgb(0xf0703a),
        rgb(0x8f94ff),
        rgb(0xc4ccd6),
    ],
};

pub(crate) const LIGHT: Palette = Palette {
    background: rgb(0xf1f3f7),
    surface: rgb(0xffffff),
    raised: rgb(0xe4e9f0),
    outline: rgb(0xd0d7e2),
    text: rgb(0x1a2230),
    muted: rgb(0x586578),
    accent: rgb(0x0072b2),
    on_accent: rgb(0xffffff),
    good: rgb(0x007a5a),
    warning: rgb(0x946200),
    bad: rgb(0xc43a1c),
    series: [
        rgb(0x0072b2),
        rgb(0xdd8a00),
        rgb(0x009e73),
        rgb(0xc2639a),
        rgb(0x8f8500),
        rgb(0xd55e00),
        rgb(0x6a5fd6),
        rgb(0x4a5563),
    ],
};

impl Palette {
    pub(crate) fn colour(&self, colour_role: ColourRole) -> Rgb {
        match colour_role {
            ColourRole::Series(index) => self.series[index % self.series.len()],
            ColourRole::Good => self.good,
            ColourRole::Warning => self.warning,
            ColourRole::Bad => self.bad,
            ColourRole::Muted => self.muted,
        }
    }
}

/// The colour map for changes: red at 0, neutral at a half and blue at 1.
pub(crate) fn diverging(level: f64) -> Rgb {
    // The map's very ends are too dark to tell apart.
    colorous::RED_BLUE.eval_continuous(0.08 + 0.84 * level.clamp(0.0, 1.0)).into_array()
}

/// A colour for text and symbols that stands out on `fill`.
pub(crate) fn legible_on(fill: Rgb) -> Rgb {
    let [r, g, b] = fill.map(f64::from);
    if 0.299 * r + 0.587 * g + 0.114 * b > 135.0 { DARK.on_accent } else { LIGHT.on_accent }
}
