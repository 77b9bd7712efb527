//! The kNN panel's choice among the matrices of a .safetensors file.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use eframe::egui::Ui;

use super::{PanelExtension, PanelView};
use crate::base::files;
use crate::ui::derived::Derived;
use crate::ui::{Command, widgets};

#[derive(Default)]
pub(crate) struct Panel {
    matrices: Derived<String, Vec<(String, [usize; 2])>>,
}

/// The file's matrices, tallest first.
fn matrices(path: &str) -> Result<Vec<(String, [usize; 2])>> {
    let (_, header) =
        safetensors::SafeTensors::read_metadata(&crate::input::read_bytes(Path::new(path))?)?;
    let shapes = header
        .tensors()
        .into_iter()
        .filter_map(|(name, info)| Some((name, info.shape[..].try_into().ok()?)));
    let mut matrices: Vec<(String, [usize; 2])> = shapes.collect();
    matrices.sort_by_key(|(name, shape)| (Reverse(*shape), name.clone()));
    Ok(matrices)
}

impl PanelExtension for Panel {
    fn controls(&mut self, ui: &mut Ui, view: &PanelView<'_>) {
        let Some(path) =
            view.option("input").filter(|path| files::extension(Path::new(path)) == "safetensors")
        else {
            return;
        };
        let owned = path.to_owned();
        // Running reports why a file cannot be read.
        let listed = self
            .matrices
            .get(view.handle, path.to_owned(), || move || matrices(&owned).unwrap_or_default());
        let Some((_, matrices)) = listed.filter(|(of, matrices)| of == path && matrices.len() > 1)
        else {
            return;
        };
        let labels: Vec<_> =
            matrices.iter().map(|(name, [n, d])| format!("{name}  ({n} × {d})")).collect();
        let chosen =
            matrices.iter().position(|(name, _)| Some(name.as_str()) == view.option("tensor"));
        widgets::card(ui, |ui| {
            ui.horizontal_wrapped(|ui| {
                ui.label(format!("This file holds {} matrices.", matrices.len()));
                if let Some(index) = widgets::choice(
                    ui,
                    "Matrix",
                    chosen.map_or("Choose one", |i| &labels[i]),
                    &labels,
                ) {
                    view.handle.send(Command::SetOption {
                        workload: "knn",
                        option: "tensor",
                        value: matrices[index].0.clone(),
                    });
                    view.handle.send(Command::RunForm("knn"));
                }
            });
        });
        widgets::gap(ui);
    }
}
