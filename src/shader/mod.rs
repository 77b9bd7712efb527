//! WGSL source, rendered from the templates under `kernels/`.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use minijinja::{Environment, UndefinedBehavior};
use wgpu::naga;

static KERNELS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/kernels");

/// The template engine, which finds the files under `kernels/` by their path there.
pub fn templates() -> &'static Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_loader(|name| {
            Ok(KERNELS.get_file(name).and_then(|file| file.contents_utf8()).map(String::from))
        });
        environment
    });
    &ENVIRONMENT
}

/// Accepts every feature; the device refuses those that it lacks.
pub fn validator() -> naga::valid::Validator {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    Validator::new(ValidationFlags::all(), Capabilities::all())
}

/// One compute entry point. Its buffers are its bindings, in order, and its scalar
/// arguments are a `var<immediate>`.
#[derive(Clone, Debug)]
pub struct Shader {
    pub name: String,
    pub source: String,
    pub entry_point: String,
    /// Bounds checks, loop bounding and zeroed workgroup memory.
    pub runtime_checks: bool,
}

impl Shader {
    pub fn new(name: &str, source: String) -> Self {
        Self { name: name.to_owned(), source, entry_point: "main".to_owned(), runtime_checks: true }
    }

    /// Renders a template such as `knn/select.wgsl` with a `minijinja::context!`.
    pub fn render(template: &str, context: minijinja::Value) -> Result<Self> {
        let source = templates().get_template(template).and_then(|found| found.render(context));
        Ok(Self::new(template, source.map_err(|error| anyhow!("{error:#}"))?))
    }

    pub fn entry(mut self, entry_point: &str) -> Self {
        entry_point.clone_into(&mut self.entry_point);
        self
    }

    /// Drops the runtime checks. Only for a built-in kernel, and only for a measured gain.
    pub fn unchecked(mut self) -> Self {
        self.runtime_checks = false;
        self
    }

    pub fn hash(&self) -> String {
        let Self { source, entry_point, runtime_checks, .. } = self;
        crate::base::files::hash(format!("{entry_point} {runtime_checks}\n{source}").as_bytes())
    }

    /// Parses and validates the source, with no GPU. An error quotes the file, line and text.
    pub fn validate(&self) -> Result<(naga::Module, naga::valid::ModuleInfo)> {
        let Self { name, source, .. } = self;
        let module = naga::front::wgsl::parse_str(source)
            .map_err(|error| anyhow!(error.emit_to_string_with_path(source, name)))?;
        let info = validator()
            .validate(&module)
            .map_err(|error| anyhow!(error.emit_to_string_with_path(source, name)))?;
        Ok((module, info))
    }
}
