//! What results mean: noise, verdicts, history, ceilings, figures and tables.

pub mod ceiling;
pub mod compare;
pub(crate) mod crossover;
pub mod figure;
mod guess;
pub(crate) mod hazards;
pub(crate) mod noise;
mod presenter;
pub mod scorecard;
pub mod table;

pub(crate) use presenter::{Presenter, Presenters};
