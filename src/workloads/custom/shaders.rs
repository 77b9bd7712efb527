//! The shader of each pass, built once for each set of values and checked against the adapter.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use wgpu::CooperativeScalarType;
use wgpu::naga::Scalar;
use wgpu::naga::valid::Capabilities as Features;

use super::expression;
use super::limits::MAX_RENDERED_BYTES;
use super::lru::LruCache;
use super::source::{ShaderSource, UserShader};
use super::spec::{Pass, Spec};
use crate::gpu::Capabilities;
use crate::report::Params;
use crate::shader::{EntryPoint, Reflection, Shader};
use crate::skip;

/// Enough for the later rounds of most sweeps.
const SHADERS_KEPT: usize = 256;

#[derive(Default)]
pub(crate) struct ShaderCache {
    /// A failure is kept too, so that a command that hangs is waited for only once.
    sources: LruCache<Result<ShaderSource, String>>,
    built: LruCache<UserShader>,
}

/// A pass's file as it is written. This runs no command.
pub(crate) fn source_of(spec: &Spec, pass: &Pass) -> Result<Option<ShaderSource>> {
    let text = pass.shader.as_ref().map(|path| spec.files.read(path)).transpose();
    let text = text.map_err(|error| pass.place.error(format_args!("{error:#}")))?;
    text.map(|text| ShaderSource::of(text, &spec.files)).transpose()
}

impl ShaderCache {
    /// The pass's entry point, with nothing in its module that it does not use.
    pub(crate) fn shader(
        &mut self,
        spec: &Spec,
        pass: &Pass,
        params: &Params,
    ) -> Result<(Shader, Arc<UserShader>)> {
        let path = pass
            .shader
            .as_ref()
            .map(|path| pathdiff::diff_paths(path, &spec.files.folder).unwrap_or(path.clone()));
        let mut scope = params.clone();
        scope.extend(
            path.map(|path| ("shader".to_owned(), path.to_string_lossy().into_owned().into())),
        );
        let words =
            pass.preprocess.as_ref().map(|command| command.render(&expression::scope(&scope)));
        let words = words.transpose()?;
        let key =
            format!("{:?} {:?} {:?} {words:?}", spec.files.folder, spec.files.include, pass.shader);
        let open = || match pass.preprocess.as_ref().zip(words) {
            None => source_of(spec, pass)?.ok_or_else(|| pass.place.error("name the shader")),
            Some((command, words)) => {
                let printed = command.run(&words, &[], &spec.files.folder)?;
                ensure!(
                    !printed.trim_ascii().is_empty(),
                    command.place.error("it printed nothing")
                );
                ensure!(
                    printed.len() <= MAX_RENDERED_BYTES,
                    command.place.error("it printed more than the limit of 16 MiB")
                );
                let original = pass.shader.as_ref().and_then(|path| spec.files.read(path).ok());
                ShaderSource::printed(&printed, original, &spec.files)
            }
        };
        let source =
            self.sources.get(key.clone(), || Ok(open().map_err(|error| format!("{error:#}"))))?;
        let source = Result::as_ref(&source).map_err(|message| anyhow!(message.clone()))?;
        let built = self.built.get(format!("{key} {params:?}"), || source.build(params))?;
        self.sources.keep(SHADERS_KEPT);
        self.built.keep(SHADERS_KEPT);
        let entry = entry_of(&built, pass)?;
        let reflection = built.reflection.narrowed_to(entry)?.into();
        let shader =
            Shader::reflected(&built.name, built.source.clone(), reflection).entry(&entry.name);
        Ok((shader, built))
    }
}

fn entry_of<'p>(built: &'p UserShader, pass: &Pass) -> Result<&'p EntryPoint> {
    let names: Vec<_> =
        built.reflection.entry_points.iter().map(|entry| entry.name.as_str()).collect();
    let (wanted, place) = match (&pass.entry, &names[..]) {
        (Some((name, place)), _) => (name.as_str(), place),
        (None, [only]) => (*only, &pass.place),
        (None, _) => ("main", &pass.place),
    };
    built.reflection.entry_point(wanted).ok_or_else(|| {
        let (file, names) = (&built.name, names.join(", "));
        let known = if names.is_empty() { "none" } else { &names };
        place.error(format_args!("{file} has no compute entry point {wanted}; it has {known}"))
    })
}

/// Skips a shader that needs what the adapter lacks. A driver may crash on one.
pub(crate) fn ensure_runs_on(reflection: &Reflection, gpu: &Capabilities) -> Result<()> {
    if let Some((name, feature)) =
        reflection.missing_features(gpu.shader_features).iter_names().next()
    {
        let name = match feature {
            Features::COOPERATIVE_MATRIX => "cooperative matrices".to_owned(),
            Features::SUBGROUP => "subgroups".to_owned(),
            Features::SHADER_FLOAT16 => "f16".to_owned(),
            Features::FLOAT64 => "f64".to_owned(),
            _ => name.trim_start_matches("SHADER_").replace('_', " ").to_lowercase(),
        };
        skip!("needs {name}, which this adapter lacks");
    }
    for matrix in reflection.matrices() {
        let scalar = match matrix.scalar {
            Scalar::F16 => CooperativeScalarType::F16,
            Scalar::F32 => CooperativeScalarType::F32,
            Scalar::I32 => CooperativeScalarType::I32,
            Scalar::U32 => CooperativeScalarType::U32,
            _ => skip!("needs cooperative matrices of a type that wgpu does not list"),
        };
        let is_offered = gpu.matrix_shapes.iter().any(|shape| {
            let (m, n, k) = (shape.m_size, shape.n_size, shape.k_size);
            let roles = [([m, k], shape.ab_type), ([k, n], shape.ab_type), ([m, n], shape.cr_type)];
            roles.get(matrix.role) == Some(&(matrix.sides, scalar))
        });
        if !is_offered {
            let ([rows, columns], ty) = (matrix.sides, format!("{scalar:?}").to_lowercase());
            let role = ["left factor", "right factor", "accumulator"][matrix.role.min(2)];
            skip!(
                "needs a {rows} x {columns} cooperative matrix of {ty} as the {role}, which this adapter lacks"
            );
        }
    }
    Ok(())
}
