//! Axes. egui_plot has no logarithmic ones, so data is transformed and ticks are placed here, once.

use crate::base::units;

#[derive(Clone, Debug, PartialEq)]
pub enum Scale {
    Linear,
    /// Ticks at powers of two.
    Log2,
    Log10,
    /// Value `i` stands for the `i`-th name.
    Categories(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub label: String,
    /// As [`units::quantity`] reads it.
    pub unit: String,
    pub scale: Scale,
}

impl Axis {
    pub(crate) fn new(label: &str, unit: &str, scale: Scale) -> Self {
        Self { label: label.to_owned(), unit: unit.to_owned(), scale }
    }

    pub(crate) fn categories(label: &str, names: impl IntoIterator<Item: ToString>) -> Self {
        Self::new(
            label,
            "",
            Scale::Categories(names.into_iter().map(|name| name.to_string()).collect()),
        )
    }

    /// Where a value lies along the axis; nowhere if the scale cannot show it.
    pub(crate) fn position(&self, value: f64) -> Option<f64> {
        let position = match self.scale {
            Scale::Log2 => value.log2(),
            Scale::Log10 => value.log10(),
            Scale::Linear | Scale::Categories(_) => value,
        };
        position.is_finite().then_some(position)
    }

    fn value(&self, position: f64) -> f64 {
        match self.scale {
            Scale::Log2 => position.exp2(),
            Scale::Log10 => 10_f64.powf(position),
            Scale::Linear | Scale::Categories(_) => position,
        }
    }

    /// A value with its unit.
    pub(crate) fn text(&self, value: f64) -> String {
        match &self.scale {
            Scale::Categories(names) => names
                .get(value.round() as usize)
                .filter(|_| value > -0.5)
                .cloned()
                .unwrap_or_default(),
            _ => units::quantity(value, &self.unit),
        }
    }

    pub(crate) fn tick_text(&self, position: f64) -> String {
        // Rounding undoes the logarithm's last-digit error, so that 1,000 is a whole number again.
        let value: f64 = format!("{:.9e}", self.value(position)).parse().unwrap_or_default();
        let short = self.text(value);
        let fine = self.unit.is_empty()
            && self.scale == Scale::Linear
            && (1e-3..1e3).contains(&value.abs());
        if fine { value.to_string() } else { short }
    }

    /// How many ticks fit in `length`. Names may sit closer than numbers, since none is implied.
    pub(crate) fn max_ticks(&self, length: f64, per_number: f64, per_name: f64) -> usize {
        (length / if matches!(self.scale, Scale::Categories(_)) { per_name } else { per_number })
            as usize
    }

    /// Round positions between `low` and `high`, at most about `most` of them.
    pub(crate) fn ticks(&self, low: f64, high: f64, most: usize) -> Vec<f64> {
        let wanted = (high - low) / most.max(2) as f64;
        if !(wanted > 0.0 && wanted.is_finite()) {
            return Vec::new();
        }
        let multiples = |low: f64, high: f64, step: f64| {
            ((low / step).ceil() as i64..=(high / step).floor() as i64)
                .map(move |index| index as f64 * step)
        };
        let round_values = || {
            let (low, high) = (self.value(low), self.value(high));
            let wanted = (high - low) / most.max(2) as f64;
            let decade = 10_f64.powf(wanted.log10().floor());
            let step = [1.0, 2.0, 5.0].map(|m| m * decade).into_iter().find(|step| *step >= wanted);
            multiples(low, high, step.unwrap_or(10.0 * decade))
                .filter_map(|value| self.position(value))
                .collect()
        };
        match self.scale {
            Scale::Linear => round_values(),
            Scale::Log2 if high - low < 1.0 => round_values(),
            Scale::Log10 if high - low < 0.8 => round_values(),
            Scale::Log10 if wanted <= 1.0 / 3.0 || high - low < 1.7 => {
                multiples(low - 1.0, high, 1.0)
                    .flat_map(|decade| [1.0, 2.0, 5.0].map(|m: f64| decade + m.log10()))
                    .filter(|position| (low..=high).contains(position))
                    .collect()
            }
            Scale::Categories(ref names) => {
                multiples(low.max(0.0), high.min(names.len() as f64 - 1.0), wanted.ceil()).collect()
            }
            Scale::Log2 | Scale::Log10 => multiples(low, high, wanted.ceil()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale, [low, high]: [f64; 2], most: usize) -> Vec<String> {
        let axis = Axis::new("", "", scale);
        axis.ticks(low, high, most).into_iter().map(|tick| axis.tick_text(tick)).collect()
    }

    #[test]
    fn ticks_fall_on_round_values() {
        assert_eq!(labels(Scale::Linear, [0.05, 0.75], 4), ["0.2", "0.4", "0.6"]);
        assert_eq!(labels(Scale::Log2, [0.5, 6.5], 3), ["4", "16", "64"]);
        assert_eq!(labels(Scale::Log10, [-0.1, 1.4], 8), ["1", "2", "5", "10", "20"]);
    }

    #[test]
    fn a_narrow_logarithmic_axis_still_has_ticks() {
        assert_eq!(labels(Scale::Log10, [21.0, 29.0].map(f64::log10), 5), ["22", "24", "26", "28"]);
    }

    #[test]
    fn no_tick_lies_beyond_the_names_or_on_an_empty_range() {
        let names = Scale::Categories(vec!["a".to_owned(), "b".to_owned()]);
        assert_eq!(labels(names, [-3.0, 5.0], 20), ["a", "b"]);
        for range in [[1.0, 1.0], [0.0, f64::INFINITY], [f64::NAN, 1.0]] {
            assert!(labels(Scale::Linear, range, 5).is_empty());
        }
    }
}
