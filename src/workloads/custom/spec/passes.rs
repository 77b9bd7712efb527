//! A spec's passes. Each takes what it leaves out from the tables around it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use toml::Spanned;

use super::Command;
use super::parse::Reader;
use super::raw::{Launch, RawPass, RawPasses, RawValue, items};
use crate::base::files;
use crate::report::Params;
use crate::workloads::custom::expression::{Expression, Location};

pub(crate) const MAX_PASSES: usize = 64;
/// What a repeated pass counts its dispatches in.
pub(crate) const STEP: &str = "step";

/// One entry point, and how to dispatch it.
pub(crate) struct Pass {
    pub name: Option<String>,
    /// Absent only where `preprocess` is given.
    pub shader: Option<PathBuf>,
    pub preprocess: Option<Command>,
    pub place: Location,
    /// Absent where the shader has only one.
    pub entry: Option<(String, Location)>,
    pub size: DispatchSize,
    /// Values that replace the configuration's own.
    pub fixed: Params,
    /// The binding of each variable that does not go by its own name.
    pub bind: IndexMap<String, Rebinding>,
    pub repeat: Option<Expression>,
    /// Pairs of bindings that change places after each step.
    pub swap: Vec<([String; 2], Location)>,
}

pub(crate) struct Rebinding {
    pub binding: String,
    /// Present where the pass itself gives it, so that its shader must have the variable.
    pub place: Option<Location>,
}

pub(crate) enum DispatchSize {
    Threads(Vec<Expression>),
    Workgroups(Vec<Expression>),
    Indirect(String),
}

impl Pass {
    pub(crate) fn shader_name(&self) -> String {
        let command = self.preprocess.iter().map(Command::text);
        self.shader.iter().map(|path| files::name(path)).chain(command).next().unwrap_or_default()
    }

    /// Equal for passes that run the same code, though perhaps with other parameters.
    pub(super) fn code(&self) -> (&Option<PathBuf>, Option<&Vec<String>>, &str) {
        let words = self.preprocess.as_ref().filter(|_| self.shader.is_none());
        let entry = self.entry.as_ref().map_or("main", |(name, _)| name);
        (&self.shader, words.map(|command| &command.words), entry)
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let size = match &self.size {
            DispatchSize::Threads(sides) | DispatchSize::Workgroups(sides) => &sides[..],
            DispatchSize::Indirect(_) => &[],
        };
        size.iter().chain(&self.repeat)
    }
}

/// A table that can say what to dispatch.
pub(super) struct Level<'a> {
    prefix: String,
    start: usize,
    launch: Launch<'a>,
    passes: &'a RawPasses,
}

impl<'a> Level<'a> {
    pub(super) fn new(
        prefix: &str,
        start: usize,
        launch: Launch<'a>,
        passes: &'a RawPasses,
    ) -> Self {
        Self { prefix: prefix.to_owned(), start, launch, passes }
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    fn has_size(&self) -> bool {
        self.launch.threads.is_some() || self.launch.workgroups.is_some()
    }

    fn has_shader(&self) -> bool {
        self.launch.shader.is_some() || self.launch.preprocess.is_some()
    }

    pub(super) fn names_code(&self) -> bool {
        self.has_shader() || self.launch.entry.is_some() || self.passes.is_some()
    }
}

impl Reader<'_> {
    /// `levels` has the innermost table first.
    pub(super) fn passes(
        &self,
        levels: &[&Level<'_>],
        fixed: &Params,
        command_seconds: f64,
    ) -> Result<Vec<Pass>> {
        let owner = levels.iter().find(|level| level.passes.is_some() || level.has_size());
        let Some((owner, list)) = owner.and_then(|owner| Some((owner, owner.passes.as_ref()?)))
        else {
            return Ok(vec![self.pass(levels, None, fixed, command_seconds)?]);
        };
        ensure!(
            (1..=MAX_PASSES).contains(&list.get_ref().len()),
            self.place(&owner.key("passes"), list).error(format_args!("give 1 to {MAX_PASSES}"))
        );
        let pass = |table: &Spanned<RawPass>| {
            let own = Level::new(
                &owner.key("passes."),
                table.span().start,
                table.get_ref().launch(),
                &None,
            );
            self.pass(&[&[&own], levels].concat(), Some(table.get_ref()), fixed, command_seconds)
        };
        list.get_ref().iter().map(pass).collect()
    }

    fn pass(
        &self,
        levels: &[&Level<'_>],
        own: Option<&RawPass>,
        fixed: &Params,
        command_seconds: f64,
    ) -> Result<Pass> {
        let innermost = levels[0];
        let Some(first) = levels.iter().position(|level| level.has_shader()) else {
            let place = self.place_at(&innermost.key("shader"), innermost.start);
            return Err(place.error("name the shader, such as shader = \"kernel.wgsl\""));
        };
        let shader = levels.iter().find_map(|level| Some((level, level.launch.shader.as_ref()?)));
        // An outer command that names its own file would print the wrong shader.
        let preprocess = levels.iter().enumerate().find_map(|(at, level)| {
            let words = level.launch.preprocess.as_ref()?;
            let command = self.command(&level.key("preprocess"), words, &None, command_seconds);
            let takes_any = |command: &Command| command.names().iter().any(|name| name == "shader");
            (at == first || command.as_ref().is_ok_and(takes_any)).then_some(command)
        });
        let preprocess = preprocess.transpose()?;
        // The entry point of another shader is not this one's.
        let other = levels.iter().skip(first + 1).position(|level| level.has_shader());
        let same = &levels[..other.map_or(levels.len(), |other| first + 1 + other)];
        let entry = same.iter().find_map(|level| {
            let entry = level.launch.entry.as_ref()?;
            Some((entry.get_ref().clone(), self.place(&level.key("entry"), entry)))
        });
        let mut bind = IndexMap::new();
        for (at, level) in levels.iter().enumerate().rev() {
            for (variable, binding) in level.launch.bind {
                let place = self.place(&level.key("bind"), binding);
                let place = Some(place).filter(|_| at == 0 && (own.is_some() || levels.len() == 1));
                bind.insert(
                    variable.clone(),
                    Rebinding { binding: binding.get_ref().clone(), place },
                );
            }
        }
        let mut fixed = fixed.clone();
        let parameters = own.map(|own| self.fixed(&innermost.key("parameters"), &own.parameters));
        fixed.extend(parameters.transpose()?.unwrap_or_default());
        let swap = own.and_then(|own| own.swap.as_ref());
        let at_shader = shader.map(|(level, name)| self.place(&level.key("shader"), name));
        Ok(Pass {
            name: own.and_then(|own| own.name.clone()),
            shader: shader.map(|(_, name)| self.path(name.get_ref())),
            place: at_shader
                .unwrap_or_else(|| self.place_at(&innermost.key("preprocess"), innermost.start)),
            preprocess,
            entry,
            size: self.dispatch_size(levels, own)?,
            fixed,
            bind,
            repeat: self
                .optional(&innermost.key("repeat"), own.and_then(|own| own.repeat.as_ref()))?,
            swap: swap.map_or(Ok(Vec::new()), |swap| self.pairs(&innermost.key("swap"), swap))?,
        })
    }

    fn dispatch_size(&self, levels: &[&Level<'_>], own: Option<&RawPass>) -> Result<DispatchSize> {
        let indirect = own.and_then(|own| own.indirect.as_ref());
        let level = levels.iter().find(|level| indirect.is_some() || level.has_size());
        let level = level.unwrap_or(&levels[0]);
        let sides = |key, item| self.list(&level.key(key), item, 1..=3, &[STEP]);
        match (level.launch.threads, level.launch.workgroups, indirect) {
            (Some(threads), None, None) => sides("threads", threads).map(DispatchSize::Threads),
            (None, Some(groups), None) => sides("workgroups", groups).map(DispatchSize::Workgroups),
            (None, None, Some(binding)) => Ok(DispatchSize::Indirect(binding.get_ref().clone())),
            (_, groups, _) => {
                let at = groups.as_ref().map_or(level.start, |groups| groups.span().start);
                let keys = if own.is_some() {
                    "threads, workgroups and indirect"
                } else {
                    "threads and workgroups"
                };
                let place = self.place_at(&level.key("threads"), at);
                Err(place.error(format_args!("give the dispatch size as one of {keys}")))
            }
        }
    }

    /// One pair of names, or a list of pairs.
    fn pairs(&self, key: &str, item: &RawValue) -> Result<Vec<([String; 2], Location)>> {
        let place = self.place(key, item);
        let pair = |names: &[toml::Value]| match names {
            [a, b] if a != b => Some(([a.as_str()?, b.as_str()?].map(String::from), place.clone())),
            _ => None,
        };
        let several = || items(item).iter().map(|names| pair(names.as_array()?)).collect();
        let pairs = pair(items(item)).map(|only| vec![only]).or_else(several);
        pairs.ok_or_else(|| place.error("give two different bindings, or a list of such pairs"))
    }
}
