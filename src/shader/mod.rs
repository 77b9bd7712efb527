//! Shaders and their reflection, with no device. The built-in ones are templates under `kernels/`.

mod reflection;
pub(crate) mod spirv;
mod variable;

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use minijinja::{Environment, UndefinedBehavior};
pub(crate) use reflection::{Access, EntryPoint, Reflection};
pub(crate) use variable::{TextureClass, Variable, VariableKind};
use wgpu::naga;

static KERNELS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/kernels");

pub(crate) fn built_in_template(name: &str) -> Option<String> {
    KERNELS.get_file(name)?.contents_utf8().map(String::from)
}

/// The template engine, which finds the files under `kernels/` by their path there.
pub(crate) fn templates() -> &'static Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_loader(|name| Ok(built_in_template(name)));
        environment
    });
    &ENVIRONMENT
}

/// What is added to a shader so that a mistake in it does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Checks {
    All,
    /// Workgroup memory is zeroed, as it is for a module that wgpu is told to trust.
    OnlyZeroing,
    None,
}

/// One compute entry point. Its resources are its bindings, in order, and its scalar
/// arguments are a `var<immediate>`.
#[derive(Clone, Debug)]
pub struct Shader {
    pub name: String,
    source: String,
    entry_point: String,
    checks: Checks,
    /// Present if the source has been parsed already.
    reflection: Option<Arc<Reflection>>,
}

impl Shader {
    pub fn new(name: &str, source: String) -> Self {
        let (name, entry_point) = (name.to_owned(), "main".to_owned());
        Self { name, source, entry_point, checks: Checks::All, reflection: None }
    }

    /// A shader that is never parsed again. `reflection` must be that of `source`.
    pub(crate) fn reflected(name: &str, source: String, reflection: Arc<Reflection>) -> Self {
        Self { reflection: Some(reflection), ..Self::new(name, source) }
    }

    /// Renders a template such as `knn/select.wgsl` with a `minijinja::context!`.
    pub(crate) fn render(template: &str, context: minijinja::Value) -> Result<Self> {
        let source = templates().get_template(template).and_then(|found| found.render(context));
        Ok(Self::new(template, source.map_err(|error| anyhow!("{error:#}"))?))
    }

    pub fn entry(mut self, entry_point: &str) -> Self {
        entry_point.clone_into(&mut self.entry_point);
        self
    }

    /// Drops the bounds checks, the bounding of loops and the zeroing of workgroup memory. Only for
    /// a measured gain.
    ///
    /// # Safety
    ///
    /// In every dispatch of this shader, each index must be in bounds, each loop must end, and no
    /// result may depend on workgroup memory that has not been written.
    pub(crate) unsafe fn unchecked(mut self) -> Self {
        self.checks = Checks::None;
        self
    }

    /// Drops the bounds checks and the bounding of loops.
    ///
    /// # Safety
    ///
    /// As for [`Shader::unchecked`], unless the process holds nothing that is worth keeping.
    pub(crate) unsafe fn trusted(mut self) -> Self {
        self.checks = Checks::OnlyZeroing;
        self
    }

    pub(crate) fn checks(&self) -> Checks {
        self.checks
    }

    pub(crate) fn entry_point(&self) -> &str {
        &self.entry_point
    }

    pub fn into_source(self) -> String {
        self.source
    }

    pub(crate) fn hash(&self) -> String {
        let Self { source, entry_point, checks, .. } = self;
        // Results hold these hashes, so their text is fixed.
        let checks = ["true", "zeroing", "false"][*checks as usize];
        crate::base::files::hash(format!("{entry_point} {checks}\n{source}").as_bytes())
    }

    /// Parses and validates the source, with no GPU. An error quotes the file, line and text.
    pub fn reflect(&self) -> Result<Arc<Reflection>> {
        let Self { name, source, reflection, .. } = self;
        if let Some(reflection) = reflection {
            return Ok(Arc::clone(reflection));
        }
        let module = naga::front::wgsl::parse_str(source)
            .map_err(|error| anyhow!(error.emit_to_string_with_path(source, name)))?;
        let reflection = Reflection::of(module)
            .map_err(|error| anyhow!(error.emit_to_string_with_path(source, name)))?;
        Ok(Arc::new(reflection))
    }
}
