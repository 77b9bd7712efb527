//! Finds include folders and parameters with which a shader compiles, from its errors.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;

use super::include::folder_with;
use super::remedies::{flags, remedies, value_for};
use crate::base::files;
use crate::base::outcome::Skip;
use crate::report::{Params, Value};
use crate::workloads::custom::source::text::{regex, words};
use crate::workloads::custom::source::{
    Dialect, ShaderSource, SourceFiles, UserShader, constants, missing_name,
};

const MAX_SEARCH: Duration = Duration::from_secs(10);
const MAX_SWEPT: usize = 2;
/// A draft sweeps no workgroup past what every adapter takes.
const MAX_THREADS: u32 = 256;

pub(super) struct Guess {
    pub path: PathBuf,
    pub include: Vec<PathBuf>,
    pub source: ShaderSource,
    pub built: UserShader,
    pub parameters: IndexMap<String, Vec<Value>>,
    /// Macros that conditions test, and that are left undefined.
    pub flags: Vec<String>,
}

struct Search {
    path: PathBuf,
    include: Vec<PathBuf>,
    source: ShaderSource,
    deadline: Instant,
}

impl Guess {
    pub(super) fn of(path: &Path) -> Result<Self> {
        let (source, deadline) = (open(path, &[])?, Instant::now() + MAX_SEARCH);
        let mut search = Search { path: path.to_owned(), include: Vec::new(), source, deadline };
        let (mut params, built) = search.solve(Params::new(), "")?;
        let Search { path, include, source, .. } = search;
        ensure!(
            !built.reflection.entry_points.is_empty(),
            "{} has no compute entry point",
            built.name
        );
        for (name, value) in defaults(&source, &params) {
            params.entry(name).or_insert(value);
        }
        let used = source.parameters_used(&params)?;
        params.retain(|name, _| used.contains(name));
        let flags =
            flags(&source.code()).into_iter().filter(|flag| !params.contains_key(flag)).collect();
        Ok(Self {
            parameters: sweep(&source, &built, &params),
            path,
            include,
            source,
            built,
            flags,
        })
    }
}

fn open(path: &Path, include: &[PathBuf]) -> Result<ShaderSource> {
    let files = SourceFiles::new(files::folder_of(path)?, include.to_vec());
    ShaderSource::of(files.read(path)?, &files)
}

impl Search {
    /// Adds to `params` until the shader compiles. An addition that leaves the error as it was,
    /// `earlier`, is given up.
    fn solve(&mut self, mut params: Params, earlier: &str) -> Result<(Params, UserShader)> {
        let error = loop {
            let code = self.source.code();
            for name in self.source.template_variables()? {
                params
                    .entry(name.clone())
                    .or_insert_with(|| value_for(&name, &code, self.source.dialect));
            }
            let error = match self.source.build(&params) {
                Ok(built) => return Ok((params, built)),
                Err(error) => error,
            };
            match missing_name(&error)
                .and_then(|name| folder_with(&name, &self.path))
                .filter(|new| !self.include.contains(new))
            {
                Some(folder) => self.include.push(folder),
                None => break error,
            }
            self.source = open(&self.path, &self.include)?;
        };
        let message = format!("{error:#}");
        if message == earlier || error.is::<Skip>() {
            return Err(error);
        }
        let guesses =
            Vec::from_iter(params.iter().map(|(name, value)| format!("{name} = {value}")))
                .join(", ");
        let error = if params.is_empty() {
            error
        } else {
            anyhow!("{message}\nThat is with these guesses: {guesses}")
        };
        let (mut deepest, remedies) = (None, remedies(&message, &self.source, &params));
        for (remedy, is_certain) in remedies {
            if Instant::now() > self.deadline {
                break;
            }
            match self.solve(params.clone().into_iter().chain(remedy).collect(), &message) {
                Ok(solved) => return Ok(solved),
                Err(later) if is_certain => deepest = deepest.or(Some(later)),
                Err(_) => {}
            }
        }
        Err(deepest.unwrap_or(error))
    }
}

/// The overrides and specialisation constants, and the constants and macros that size a workgroup.
fn defaults(source: &ShaderSource, params: &Params) -> Params {
    let code = source.code();
    let sizes = regex!(r"@workgroup_size\s*\([^)]*|local_size_[xyz]\s*=\s*\w+").find_iter(&code);
    let sizes: Vec<_> = sizes.flat_map(|found| words(found.as_str())).collect();
    let definitions: Vec<_> =
        regex!(r"(?m)^\s*#\s*define\s+(\w+)[ \t]+(\d+)[ \t]*$").captures_iter(&code).collect();
    let once = definitions
        .iter()
        .filter(|found| definitions.iter().filter(|other| other[1] == found[1]).count() == 1);
    let macros = once
        .filter(|found| sizes.contains(&&found[1]))
        .map(|found| (found[1].to_owned(), Value::parse(&found[2])));
    if matches!(source.dialect, Dialect::Glsl | Dialect::Spirv) {
        return source
            .spirv(params)
            .map(|spirv| spirv.constants())
            .unwrap_or_default()
            .into_iter()
            .chain(macros)
            .collect();
    }
    let own = constants::declarations(&source.texts[0].content)
        .filter(|found| found.is_override || sizes.contains(&found.name));
    own.filter_map(|found| Some((found.name.to_owned(), constants::literal(found.value?)?.0)))
        .chain(macros)
        .collect()
}

/// Each parameter's values. The first few that size a workgroup, or are overrides, get several.
fn sweep(
    source: &ShaderSource,
    built: &UserShader,
    params: &Params,
) -> IndexMap<String, Vec<Value>> {
    let threads = |built: &UserShader| {
        Vec::from_iter(
            built
                .reflection
                .entry_points
                .iter()
                .map(|entry| entry.workgroup_size.into_iter().fold(1, u32::saturating_mul)),
        )
    };
    let limit = threads(built).into_iter().fold(MAX_THREADS, u32::max);
    let overrides: Vec<_> = constants::declarations(&source.texts[0].content)
        .filter(|found| found.is_override)
        .collect();
    let (mut configurations, mut swept) = (vec![params.clone()], 0);
    let mut values_of = |name: &String, value: &Value| {
        let is_override = overrides.iter().any(|found| found.name == name);
        let others = match *value {
            _ if swept == MAX_SWEPT => Vec::new(),
            Value::Int(int @ 2..=1024) => vec![(int / 2).into(), (int * 2).into()],
            Value::Bool(flag) if is_override => vec![(!flag).into()],
            _ => Vec::new(),
        };
        let with = |params: &Params, value: &Value| {
            Params::from_iter(params.clone().into_iter().chain([(name.clone(), value.clone())]))
        };
        let is_worth_running = |other: &Value| {
            configurations.iter().all(|params| {
                let sizes = source.build(&with(params, other)).map(|changed| threads(&changed));
                sizes.is_ok_and(|sizes| {
                    sizes.iter().all(|size| *size <= limit)
                        && (is_override || sizes != threads(built) || params != &configurations[0])
                })
            })
        };
        let mut values: Vec<_> = others.into_iter().filter(is_worth_running).collect();
        swept += usize::from(!values.is_empty());
        configurations.extend(Vec::from_iter(
            values.iter().flat_map(|value| configurations.iter().map(|params| with(params, value))),
        ));
        values.push(value.clone());
        values.sort();
        values
    };
    params.iter().map(|(name, value)| (name.clone(), values_of(name, value))).collect()
}
