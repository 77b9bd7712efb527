//! Finds the folder that holds what a shader includes or imports.

use std::path::{Path, PathBuf};

use crate::base::files;
use crate::workloads::custom::source::naga_oil::module_name;
use crate::workloads::custom::source::search;

/// How far up to look where no repository says how large the project is.
const LEVELS_WITHOUT_REPOSITORY: usize = 3;

/// The nearest folder from which `name`, a file or a module, is found.
pub(super) fn folder_with(name: &str, shader: &Path) -> Option<PathBuf> {
    let above: Vec<_> = shader.ancestors().skip(1).collect();
    let levels = above.iter().position(|folder| folder.join(".git").exists());
    let shared = [std::env::home_dir(), Some(std::env::temp_dir())]
        .map(|it| it.map(|it| files::follow_link(&it)));
    let is_project = |(level, folder): &(usize, &Path)| {
        *level == 0
            || folder.parent().is_some() && shared.iter().flatten().all(|shared| shared != folder)
    };
    let above = above.into_iter().take(1 + levels.unwrap_or(LEVELS_WITHOUT_REPOSITORY)).enumerate();
    above
        .take_while(is_project)
        .find_map(|(_, folder)| search(folder).find_map(|path| folder_for(name, &path)))
}

/// The folder to include, if `path` is what is wanted.
fn folder_for(name: &str, path: &Path) -> Option<PathBuf> {
    let above = |inside: &Path| {
        let folder = path.ancestors().nth(inside.components().count());
        folder.filter(|_| path.ends_with(inside) && path.is_file()).map(PathBuf::from)
    };
    let as_wesl = || {
        let (package, modules) = name.split_once("::")?;
        let within = |folder: &str| match package {
            "package" => PathBuf::new(),
            _ => Path::new(package).join(folder),
        };
        let stems =
            ["", "src", "shaders"].map(|folder| within(folder).join(modules.replace("::", "/")));
        stems
            .iter()
            .flat_map(|stem| ["wesl", "wgsl"].map(|end| stem.with_extension(end)))
            .find_map(|inside| above(&inside))
    };
    let as_module = || {
        let is_it =
            module_name(path).is_some_and(|module| module == name.trim_end_matches(".wgsl"));
        path.parent().filter(|_| is_it).map(PathBuf::from)
    };
    above(Path::new(name)).or_else(as_wesl).or_else(as_module)
}
