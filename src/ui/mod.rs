//! The window, and the only user of egui. Views read the [`State`] and send [`Command`]s.

mod app;
mod apply;
mod chart;
mod command;
mod compare;
mod consent;
mod derived;
mod dialogs;
mod explorer;
mod failure;
mod figures;
mod form;
mod heatmap;
mod inspector;
mod launch;
mod notices;
mod overview;
mod panel;
mod panels;
mod picture;
mod runner;
mod settings;
mod side_bar;
mod state;
mod table;
mod theme;
mod top_bar;
mod widgets;
mod zoom;

pub use app::App;
pub(crate) use command::AppHandle;
pub use command::Command;
pub(crate) use launch::launch;
pub use launch::wgpu_setup;
pub use state::Page;
pub(crate) use state::State;
