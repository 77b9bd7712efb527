//! What a command's result may depend on, as far as its words and its scripts show.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::base::files;
use crate::workloads::custom::source::{Text, search, text};

/// Scripts whose text shows what they read. A shell script mostly starts other programs.
const SCRIPTS: [&str; 9] = ["py", "js", "mjs", "ts", "rb", "jl", "r", "lua", "pl"];
const SHELL_SCRIPTS: [&str; 5] = ["sh", "bash", "bat", "cmd", "ps1"];
const MAX_FILES: usize = 2000;

pub(crate) struct Dependencies {
    /// Those that it or its scripts name, and those that the spec adds.
    pub files: IndexSet<PathBuf>,
    /// Its scripts and what the spec adds. Other files may be its own logs, and are not watched.
    pub sources: IndexSet<PathBuf>,
    /// The words in its scripts, if they show all that it does.
    words: Option<HashSet<String>>,
}

impl Dependencies {
    pub(crate) fn of(words: &[String], depends: &[PathBuf], folder: &Path) -> Self {
        let added = depends.iter().flat_map(|path| search(path)).filter(|path| path.is_file());
        let mut sources: IndexSet<_> = added.collect();
        let mut code = words.join("\n");
        let mut files = named_in(&code, "py", [folder.to_owned()].into());
        files.extend(
            words
                .iter()
                .map(|word| files::follow_link(&folder.join(word)))
                .filter(|path| path.is_file()),
        );
        let program = files::follow_link(&folder.join(&words[0]));
        sources.extend(
            Some(program).filter(|program| program.is_file() && Path::new(&words[0]).is_relative()),
        );
        files.extend(sources.iter().cloned());
        let (mut next, mut is_transparent) = (0, false);
        while let Some(path) = files.get_index(next).filter(|_| next < MAX_FILES).cloned() {
            next += 1;
            let extension = files::extension(&path);
            let is_script = SCRIPTS.contains(&&*extension);
            if (is_script || SHELL_SCRIPTS.contains(&&*extension))
                && let Ok(script) = Text::read(&path)
            {
                let near = path.ancestors().skip(1).take(2).chain([folder]).map(PathBuf::from);
                files.extend(named_in(&script.content, &extension, near.collect()));
                sources.insert(path);
                is_transparent |= is_script;
                code.extend(["\n", &script.content]);
            }
        }
        let words = is_transparent.then(|| text::words(&code).map(String::from).collect());
        Self { files, sources, words }
    }

    /// Whether a change to its code would be seen, so that its results may be kept between runs.
    pub(super) fn are_known(&self) -> bool {
        !self.sources.is_empty()
    }

    /// Those of the parameters that it may read. A script has to name one to use it, unless it takes
    /// them all.
    pub(crate) fn parameters<'n>(&self, all: &[&'n str]) -> Vec<&'n str> {
        let Some(words) = &self.words else { return all.to_vec() };
        let named: Vec<_> = all.iter().copied().filter(|name| words.contains(*name)).collect();
        if named.is_empty() && words.contains("parameters") { all.to_vec() } else { named }
    }
}

/// The files that some code names by their paths, or as modules with this extension.
fn named_in(code: &str, extension: &str, mut folders: IndexSet<PathBuf>) -> IndexSet<PathBuf> {
    let parts = code.split(|c: char| !c.is_alphanumeric() && !"_-./\\".contains(c));
    let names: IndexSet<_> = parts.filter(|name| name.contains(char::is_alphanumeric)).collect();
    let as_module = |name: &str| name.trim_start_matches('.').replace('.', "/");
    let named = folders.iter().flat_map(|folder| {
        names.iter().flat_map(|name| [folder.join(name), folder.join(as_module(name))])
    });
    folders.extend(Vec::from_iter(named.filter(|path| path.is_dir()).take(16)));
    let candidates = folders.iter().flat_map(|folder| {
        names.iter().flat_map(move |name| {
            let module = folder.join(as_module(name));
            let package = module.join("__init__").with_extension(extension);
            [folder.join(name), module.with_extension(extension), package]
        })
    });
    candidates.filter(|path| path.is_file()).map(|path| files::follow_link(&path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_s_imports_and_data_are_found_and_only_named_parameters_count() {
        let home = tempfile::tempdir().unwrap();
        let folder = files::follow_link(home.path()).join("kernel");
        for (name, content) in [
            (
                "ref.py",
                "sys.path.append('../common')\nimport ops\nfrom lib.deep import f\nload('w.npy')",
            ),
            ("../common/ops.py", "GAIN = json.load(open('parameters.json'))['GAIN']"),
            ("lib/deep.py", "pass"),
            ("w.npy", "data"),
            ("other.py", "THREADS"),
        ] {
            files::replace(&folder.join(name), content.as_bytes()).unwrap();
        }
        let of = |words: &[&str]| {
            Dependencies::of(
                &Vec::from_iter(words.iter().map(|word| word.to_string())),
                &[],
                &folder,
            )
        };
        let found = of(&["python3", "ref.py"]);
        let mut names: Vec<_> = found.files.iter().map(|path| files::name(path)).collect();
        names.sort();
        assert_eq!(names, ["deep.py", "ops.py", "ref.py", "w.npy"]);
        assert_eq!(found.parameters(&["THREADS", "GAIN"]), ["GAIN"]);
        assert_eq!(of(&["python3", "-m", "other"]).parameters(&["THREADS", "GAIN"]), ["THREADS"]);
        let opaque = of(&["make", "reference"]);
        assert!(!opaque.are_known() && opaque.parameters(&["THREADS"]) == ["THREADS"]);
    }
}
