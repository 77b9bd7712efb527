//! The keys of a spec, as TOML gives them.

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use crate::workloads::custom::data::Number;

pub(super) type RawValue = Spanned<toml::Value>;
pub(super) type RawTable<T = RawValue> = IndexMap<String, T>;
pub(super) type RawText = Spanned<String>;

/// The keys that say what to dispatch, at one level of the spec.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub shader: &'a Option<RawText>,
    pub preprocess: &'a Option<Spanned<Vec<String>>>,
    pub entry: &'a Option<RawText>,
    pub threads: &'a Option<RawValue>,
    pub workgroups: &'a Option<RawValue>,
    pub bind: &'a RawTable<RawText>,
}

/// A table with the keys of [`Launch`]. serde's `flatten` would lose the lines and unknown keys.
macro_rules! with_launch {
    (struct $name:ident { $($(#[$meta:meta])* $field:ident: $ty:ty,)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            shader: Option<RawText>,
            preprocess: Option<Spanned<Vec<String>>>,
            entry: Option<RawText>,
            threads: Option<RawValue>,
            workgroups: Option<RawValue>,
            #[serde(default)]
            bind: RawTable<RawText>,
            $($(#[$meta])* pub $field: $ty,)*
        }

        impl $name {
            pub(super) fn launch(&self) -> Launch<'_> {
                let Self { shader, preprocess, entry, threads, workgroups, bind, .. } = self;
                Launch { shader, preprocess, entry, threads, workgroups, bind }
            }
        }
    };
}

pub(super) type RawPasses = Option<Spanned<Vec<Spanned<RawPass>>>>;

with_launch!(
    struct RawSpec {
        name: Option<RawText>,
        include: Option<RawValue>,
        passes: RawPasses,
        flops: Option<RawValue>,
        bytes: Option<RawValue>,
        timeout: Option<Spanned<f64>>,
        unchecked: Option<Spanned<bool>>,
        #[serde(default)]
        guessed: bool,
        #[serde(default)]
        constraints: Vec<RawValue>,
        #[serde(default)]
        sizes: RawTable,
        #[serde(default)]
        parameters: RawTable,
        #[serde(default)]
        quick: RawTable,
        #[serde(default)]
        bindings: RawTable<Spanned<RawBinding>>,
        #[serde(default)]
        variants: RawTable<Spanned<RawVariant>>,
        reference: Option<Spanned<RawReference>>,
        inputs: Option<RawInputs>,
    }
);

with_launch!(
    struct RawVariant {
        passes: RawPasses,
        flops: Option<RawValue>,
        bytes: Option<RawValue>,
        #[serde(default)]
        constraints: Vec<RawValue>,
        #[serde(default)]
        parameters: RawTable,
        #[serde(default)]
        bindings: RawTable<Spanned<RawBinding>>,
    }
);

with_launch!(
    struct RawPass {
        name: Option<String>,
        indirect: Option<RawText>,
        repeat: Option<RawValue>,
        swap: Option<RawValue>,
        #[serde(default)]
        parameters: RawTable,
    }
);

with_launch!(
    struct RawReference {
        passes: RawPasses,
        #[serde(default)]
        parameters: RawTable,
        command: Option<Spanned<Vec<String>>>,
        depends: Option<RawValue>,
        timeout: Option<Spanned<f64>>,
    }
);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RawInputs {
    pub command: Spanned<Vec<String>>,
    pub depends: Option<RawValue>,
    pub timeout: Option<Spanned<f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RawBinding {
    #[serde(rename = "type")]
    pub number: Option<Number>,
    pub shape: Option<RawValue>,
    pub fill: Option<RawValue>,
    pub range: Option<RawValue>,
    pub values: Option<RawValue>,
    pub file: Option<RawText>,
    pub expected: Option<RawText>,
    pub check: Option<bool>,
    pub rtol: Option<RawValue>,
    pub atol: Option<RawValue>,
    pub unordered: Option<RawValue>,
    pub mismatches: Option<RawValue>,
    pub format: Option<RawText>,
    pub filter: Option<wgpu::FilterMode>,
    pub address: Option<RawText>,
    pub compare: Option<wgpu::CompareFunction>,
}

/// The entries as the file lists them; the library sorts them by name.
pub(super) fn in_order<T>(
    table: &RawTable<Spanned<T>>,
) -> impl Iterator<Item = (&String, &Spanned<T>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(_, item)| item.span().start);
    entries.into_iter()
}

/// A lone value stands for a list of one.
pub(super) fn items(item: &RawValue) -> &[toml::Value] {
    item.get_ref().as_array().map_or(std::slice::from_ref(item.get_ref()), Vec::as_slice)
}
