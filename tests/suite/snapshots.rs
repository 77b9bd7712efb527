//! Each page's look, from the recorded examples, at the smallest size that the window is meant for.

use egui_kittest::kittest::Queryable;
use egui_kittest::{SnapshotOptions, SnapshotResults, try_image_snapshot_options};
use kernelscope::app;
use kernelscope::ui::{Command, Page};

use crate::support::Sandbox;
use crate::ui::Window;

#[test]
fn every_page_looks_as_it_did() {
    let sandbox = Sandbox::new();
    let (mut window, mut results) =
        (Window::of_size(&sandbox, [1024.0, 640.0]), SnapshotResults::new());
    let ids = app::WORKLOADS.iter().map(|workload| workload.declaration().id);
    let panels = ids.map(|id| (id, Page::Panel(id.to_owned())));
    for (index, (name, page)) in [("overview", Page::Overview), ("compare", Page::Compare)]
        .into_iter()
        .chain(panels)
        .enumerate()
    {
        window.send(Command::SetDark(index % 2 == 0));
        window.send(Command::Go(page));
        // What describes this machine's adapter is left out: the top bar, and the first card. So is
        // the scroll bar, which moves with everything out of view.
        let [x, y, width, height] = match window.harness.query_by_label("Scorecard") {
            Some(heading) => [190, heading.rect().top() as u32, 820, 400],
            None => [0, 42, 1012, 598],
        };
        let shown =
            image::imageops::crop_imm(&window.harness.render().unwrap(), x, y, width, height)
                .to_image();
        // Lavapipe and an NVIDIA GPU shade a few edge pixels up to this far apart.
        let options = SnapshotOptions::new().threshold(2.0);
        results.add(try_image_snapshot_options(&shown, name, &options));
    }
}
