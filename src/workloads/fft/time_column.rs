//! Tables with one sample on each row: a column of times, and a channel in each of the others.

use anyhow::{Result, bail};

use crate::input::delimited::Headings;
use crate::input::{Array, Values, excerpt};

const TIME_WORDS: [&str; 11] = [
    "t",
    "time",
    "times",
    "timestamp",
    "datetime",
    "date",
    "elapsed",
    "second",
    "seconds",
    "sec",
    "secs",
];
/// Units of time, with how many of each are in a second.
const UNITS: [(&[&str], f64); 4] = [
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["ms"], 1e3),
    (&["us", "µs", "μs"], 1e6),
    (&["ns"], 1e9),
];
/// With no heading, fewer rows may rise evenly by chance.
const MIN_UNNAMED_ROWS: usize = 8;
/// How far a time may lie from an even grid, in steps, since files round their times.
const MAX_JITTER: f64 = 0.1;

pub(crate) struct Channels {
    /// A row for each channel.
    pub array: Array,
    pub sample_rate: Option<u32>,
}

fn words(heading: &str) -> Vec<String> {
    heading.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect()
}

fn names_time(heading: &str) -> bool {
    words(heading).iter().any(|word| TIME_WORDS.contains(&word.as_str()))
}

fn is_moment(label: &str) -> bool {
    let is_clock = label.contains(':') && label.parse::<jiff::civil::Time>().is_ok();
    is_clock || label.contains('-') && label.parse::<jiff::civil::Date>().is_ok()
}

/// The step between the values, if it is the same throughout.
fn even_step(values: &[f64]) -> Option<f64> {
    let (first, last) = (values.first()?, values.last()?);
    let step = (last - first) / (values.len() - 1) as f64;
    let is_on_grid = |(index, value): (usize, &f64)| {
        (value - first - index as f64 * step).abs() <= MAX_JITTER * step.abs()
    };
    values.iter().enumerate().all(is_on_grid).then_some(step)
}

fn sample_rate(heading: &str, step: f64) -> Option<u32> {
    let words = words(heading);
    let (_, per_second) =
        UNITS.iter().find(|(names, _)| words.iter().any(|word| names.contains(&word.as_str())))?;
    let rate = per_second / step;
    Some(rate.round() as u32).filter(|whole| (f64::from(*whole) / rate - 1.0).abs() < 1e-4)
}

/// Nothing unless the table has a time column.
pub(crate) fn channels(table: &Array, headings: &Headings) -> Result<Option<Channels>> {
    let (Values::F64(values), &[rows, width]) = (&table.values, &table.shape[..]) else {
        return Ok(None);
    };
    let column =
        |index: usize| -> Vec<_> { values.iter().skip(index).step_by(width).copied().collect() };
    let named: Vec<_> = (0..width).filter(|&index| names_time(&headings.numbers[index])).collect();
    let rises_alone = || {
        let rises = even_step(&column(0)).is_some_and(|step| step > 0.0);
        rows >= MIN_UNNAMED_ROWS && rises && even_step(&column(1)).is_none()
    };
    let time = match named[..] {
        _ if width == 1 => return Ok(None),
        // Where every column is named for a time, as in `t_0,t_1,…`, each row is a signal.
        [first, ..] if named.len() <= width / 2 => Some(first),
        _ if headings.labels.iter().any(|heading| names_time(heading)) => None,
        _ if headings.first_labels.iter().any(|label| is_moment(label)) => None,
        _ if rises_alone() => Some(0),
        _ => return Ok(None),
    };
    let mut rate = None;
    if let Some(index) = time {
        let (heading, times) = (&headings.numbers[index], column(index));
        if let Some(row) = times.windows(2).position(|pair| pair[1] < pair[0]) {
            let (heading, row) = (excerpt(heading), row + 1);
            bail!(
                "its times, under {heading}, go back at row {row} (counting from 0); sort the rows, \
                 or rename the column if it holds no times"
            );
        }
        let step = even_step(&times);
        let spacing = if step.is_some() { "" } else { ", although they are not evenly spaced" };
        log::warn!("the times are left out{spacing}, and each other column is a signal");
        rate = step.and_then(|step| sample_rate(heading, step));
    }
    let kept: Vec<_> = (0..width).filter(|&index| Some(index) != time).flat_map(column).collect();
    let shape = vec![kept.len() / rows, rows];
    let array = Array { shape, complex: false, values: Values::F64(kept) };
    Ok(Some(Channels { array, sample_rate: rate }))
}
