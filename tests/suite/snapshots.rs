//! Each page's look, from the recorded examples, at the smallest size that the window is meant for.

use eframe::egui::{Rect, pos2};
use egui_kittest::{SnapshotOptions, SnapshotResults, try_image_snapshot_options};
use kernelscope::ui::{Command, Page};
use kernelscope::workloads;

use crate::support::Sandbox;
use crate::ui::Window;

#[test]
fn every_page_looks_as_it_did() {
    let sandbox = Sandbox::new();
    let (mut window, mut results) =
        (Window::of_size(&sandbox, [1024.0, 640.0]), SnapshotResults::new());
    let ids = workloads::ALL.iter().map(|workload| workload.declaration().id);
    let panels = ids.map(|id| (id, Page::Panel(id.to_owned())));
    for (index, (name, page)) in [("overview", Page::Overview), ("compare", Page::Compare)]
        .into_iter()
        .chain(panels)
        .enumerate()
    {
        // This machine's adapter is named in the top bar, and on the Overview's first card.
        let own_height = if page == Page::Overview { 200.0 } else { 42.0 };
        window.send(Command::SetDark(index % 2 == 0));
        window.send(Command::Go(page));
        let shown = Rect::from_min_max(pos2(0.0, own_height), pos2(1024.0, 640.0));
        let mut image = window.harness.render().unwrap();
        let image =
            image::imageops::crop(&mut image, 0, shown.top() as u32, 1024, shown.height() as u32);
        results.add(try_image_snapshot_options(&image.to_image(), name, &SnapshotOptions::new()));
    }
}
