//! Numbers as people read them.

/// `value` with its unit, to three figures.
///
/// `s` and units that end in `/s` take SI prefixes and `B` binary ones; `%` shows a fraction as a
/// percentage, `x` is a ratio, and any other unit is appended as it is.
pub fn quantity(value: f64, unit: &str) -> String {
    let prefixed = |base: f64, first: i32, prefixes: &[&str]| {
        let last = first + prefixes.len() as i32 - 1;
        // The nudge keeps 999.7 from rounding to "1000" under the smaller prefix.
        let power = (value.abs() * 1.0005).log(base).floor() as i32;
        let power = if value == 0.0 { 0 } else { power.clamp(first, last) };
        let prefix = prefixes[(power - first) as usize];
        format!("{} {prefix}{unit}", figures(value / base.powi(power)))
    };
    match unit {
        "" => plain(value),
        "%" => format!("{}%", figures(value * 100.0)),
        "x" => format!("{}×", figures(value)),
        "s" => prefixed(1000.0, -4, &["p", "n", "µ", "m", ""]),
        "B" => prefixed(1024.0, 0, &["", "Ki", "Mi", "Gi", "Ti"]),
        _ if unit.ends_with("/s") => prefixed(1000.0, 0, &["", "k", "M", "G", "T", "P"]),
        _ => format!("{} {unit}", plain(value)),
    }
}

fn plain(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 { count(value as i64) } else { figures(value) }
}

/// Three significant figures, without trailing zeros.
fn figures(value: f64) -> String {
    let trim = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let size = value.abs();
    if value == 0.0 || !value.is_finite() {
        (value + 0.0).to_string()
    } else if !(1e-3..1e7).contains(&size) {
        let text = format!("{value:.2e}");
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        format!("{}e{exponent}", trim(mantissa))
    } else if size >= 1000.0 {
        count(value.round() as i64)
    } else {
        trim(&format!("{value:.*}", (2 - size.log10().floor() as i32) as usize))
    }
}

/// A whole number with its thousands set apart.
pub(crate) fn count(number: impl TryInto<i64>) -> String {
    let number = number.try_into().unwrap_or(i64::MAX);
    let sign = if number < 0 { "-" } else { "" };
    format!("{sign}{}", indicatif::HumanCount(number.unsigned_abs()))
}

/// Such as "1 pair" or "2,500 pairs".
pub(crate) fn counted(number: impl TryInto<i64>, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// A time still to wait, no more exact than an estimate deserves.
pub(crate) fn wait(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{} s", seconds.ceil().max(1.0)),
        ..5400.0 => format!("{} min", (seconds / 60.0).round()),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// A moment in the user's time zone, in a `strftime` format.
pub(crate) fn local_time(moment: jiff::Timestamp, format: &str) -> String {
    jiff::tz::TimeZone::system().to_datetime(moment).strftime(format).to_string()
}
