//! `kernelscope adapters`.

use anyhow::Result;

use super::{Exit, print};
use crate::analysis::table::{Cell, Column, Row, Table};
use crate::gpu::{self, Capabilities};

pub(crate) fn execute() -> Result<Exit> {
    let adapters = gpu::adapters();
    let default = gpu::choose_adapter(&adapters, None)?;
    let row = |(id, adapter): (usize, &wgpu::Adapter)| {
        let able = Capabilities::of(adapter);
        let timestamps =
            adapter.features().contains(wgpu::Features::TIMESTAMP_QUERY).then_some("timestamps");
        let features: Vec<_> = timestamps.into_iter().chain(able.features()).collect();
        let cells = vec![
            Cell::Text(able.name.clone()),
            Cell::Text(if able.software { "software" } else { "GPU" }.to_owned()),
            Cell::Text(able.backend.clone()),
            Cell::Text(able.driver.clone()),
            Cell::Number(able.max_buffer_bytes() as f64),
            Cell::Text(features.join(", ")),
            Cell::Text(if *adapter == default { "default" } else { "" }.to_owned()),
        ];
        Row { id, cells }
    };
    let mut columns: Vec<_> = ["adapter", "kind", "backend", "driver"].map(Column::plain).into();
    columns.extend([
        Column::new("buffer", "largest buffer", "B"),
        Column::plain("features"),
        Column::plain(""),
    ]);
    print(&Table { columns, rows: adapters.iter().enumerate().map(row).collect() }.to_text())?;
    Ok(Exit::Success)
}
