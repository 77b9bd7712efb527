//! A spec turned back into flags.

use super::{SUITE, declaration};
use crate::report::{DEFAULT_SEED, OptionKind, RunSpec};

/// The command that runs `spec`.
pub(crate) fn command_line(spec: &RunSpec) -> String {
    let mut words = vec!["kernelscope".to_owned(), "run".to_owned()];
    let mut flags: Vec<(&str, Option<String>)> = Vec::new();
    if let [job] = &spec.jobs[..] {
        words.push(job.workload.clone());
        let paths = job.inputs.iter().map(|(name, input)| (name, &input.path)).chain(&job.outputs);
        let options = declaration(&job.workload).into_iter().flat_map(|it| it.options);
        let switches =
            Vec::from_iter(options.filter(|it| it.kind == OptionKind::Switch).map(|it| it.name));
        for (name, value) in &job.options {
            match switches.contains(&name.as_str()) {
                true => words.push(format!("--{name}")),
                false => flags.push((name, Some(value.clone()))),
            }
        }
        flags.extend(paths.map(|(name, path)| (name.as_str(), Some(path.display().to_string()))));
        flags.push(("variant", (!job.variants.is_empty()).then(|| job.variants.join(","))));
    } else {
        words.push(SUITE.to_owned());
    }
    flags.push(("seed", (spec.seed != DEFAULT_SEED).then(|| spec.seed.to_string())));
    let counts = [("warmup", spec.warmup), ("runs", spec.runs), ("rounds", spec.rounds)];
    flags.extend(counts.map(|(name, count)| (name, count.map(|count| count.to_string()))));
    for (name, value) in flags {
        if let Some(value) = value {
            let plain = value.chars().all(|c| c.is_ascii_alphanumeric() || ",.-_/".contains(c));
            let quoted = shlex::try_quote(&value).ok().filter(|_| !plain).map(String::from);
            words.extend([format!("--{name}"), quoted.unwrap_or(value)]);
        }
    }
    let switches =
        [("--quick", spec.quick), ("--cold-cache", spec.cold_cache), ("--embed", spec.embed)];
    words.extend(switches.iter().filter(|(_, on)| *on).map(|(name, _)| (*name).to_owned()));
    words.join(" ")
}
