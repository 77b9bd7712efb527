//! Guesses at a parameter's role from its name, for results in which nothing declares it.

const USUAL_SIZES: &[&str] =
    &["n", "size", "elements", "length", "count", "batch", "problem", "problem_size", "shape"];
/// Other tools often record no work, so more names are taken to set their problems apart.
const IMPORTED_SIZES: &[&str] = &["m", "k", "d", "bytes", "t", "type", "dtype", "precision"];

fn is_among(parameter: &str, names: &[&str]) -> bool {
    names.iter().any(|name| parameter.eq_ignore_ascii_case(name))
}

pub(super) fn is_size(parameter: &str) -> bool {
    is_among(parameter, USUAL_SIZES)
}

pub(super) fn is_imported_size(parameter: &str) -> bool {
    is_among(parameter, IMPORTED_SIZES)
}

/// An argument that the other tool gave no name, such as `arg1`. It may well be a size.
pub(super) fn is_unnamed(parameter: &str) -> bool {
    parameter.strip_prefix("arg").is_some_and(|place| place.parse::<u8>().is_ok())
}

/// Other tools put the cases of several devices in one file.
pub(super) fn is_device(parameter: &str) -> bool {
    parameter == "device"
}
