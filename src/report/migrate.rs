//! Brings a report that was read from an earlier format version up to the present one.

use std::collections::HashSet;

use super::{Case, Ceiling, Reference, Report};

/// Version 1 gave users' kernels no name, did not say what they were checked against or which
/// details show users' data, and let paths into messages.
pub(super) fn from_version_1(report: &mut Report) {
    const CUSTOM: &str = "custom";
    const PREVIEW_DETAILS: [&str; 2] = ["spectrum", "twiddle_deviations"];
    let jobs = report.header.spec.iter().flat_map(|spec| &spec.jobs);
    let spec = jobs.filter(|job| job.workload == CUSTOM).find_map(|job| job.input("spec"));
    if let Some(name) = spec.and_then(|spec| spec.file_stem()).map(|stem| stem.to_string_lossy()) {
        let keys = report.cases.iter_mut().map(|case| &mut case.key);
        for key in keys.chain(&mut report.header.planned).filter(|key| key.workload == CUSTOM) {
            key.name_kernel(&name);
        }
    }
    // It also kept nvbench's device number, which matches no other run's, where there was only one.
    let devices: HashSet<_> =
        report.cases.iter().map(|case| case.key.params.get("device").cloned()).collect();
    let drops_device =
        report.header.imported_from.as_deref() == Some("nvbench") && devices.len() == 1;
    for case in &mut report.cases {
        if drops_device && let Some(device) = case.key.params.shift_remove("device") {
            report.header.environment.details.insert("device".to_owned(), device.to_string());
        }
        if let Some(check) = case.check.as_mut().filter(|_| case.key.workload == CUSTOM) {
            check.reference = Reference::Unrecorded;
        }
        let previews = PREVIEW_DETAILS.into_iter().filter(|name| case.details.contains_key(*name));
        case.preview_details = previews.map(String::from).collect();
        case.redact_paths();
        set_roles(case);
    }
}

/// Version 1 left these to be read from a case's hash, details and parameters.
fn set_roles(case: &mut Case) {
    case.ran_kernels = case.kernel_hash.is_some();
    case.arithmetic = case.detail("arithmetic").unwrap_or_default();
    case.sizes = case.detail("sizes").unwrap_or_default();
    if case.ran_kernels && case.key.workload == "primitives" {
        case.measures = match case.key.text("op") {
            Ok("fma") => Some(Ceiling::FlopRate),
            Ok("copy" | "vadd" | "saxpy" | "sum" | "scan") => Some(Ceiling::Bandwidth),
            _ => None,
        };
    }
}
