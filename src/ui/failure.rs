//! Says why the app cannot go on, in a window that needs no GPU.

use std::num::NonZeroU32;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use winit::application::ApplicationHandler;
use winit::dpi::LogicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::{Key, NamedKey};
use winit::platform::run_on_demand::EventLoopExtRunOnDemand;
use winit::window::{Window, WindowId};

use crate::analysis::figure::export;
use crate::analysis::figure::palette::LIGHT;
use crate::analysis::figure::svg::{Anchor, Svg};
use crate::analysis::figure::text::wrap;

const TITLE: &str = "kernelscope has stopped";

/// Returns when the user closes it.
pub(crate) fn show<T>(event_loop: &mut EventLoop<T>, advice: &str) -> Result<()> {
    let mut message = Message { advice, window: None, outcome: Ok(()) };
    event_loop.run_app_on_demand(&mut message)?;
    message.outcome
}

struct Message<'a> {
    advice: &'a str,
    window: Option<Rc<Window>>,
    outcome: Result<()>,
}

impl Message<'_> {
    fn picture(&self, scale: f64) -> Result<image::RgbaImage> {
        const WIDTH: f64 = 620.0;
        const MARGIN: f64 = 28.0;
        let paragraphs = self.advice.lines().chain(["Press Esc to close."]);
        let wrapped = |text| [wrap(text, 15.0, WIDTH - 2.0 * MARGIN), vec![String::new()]];
        let lines: Vec<_> = paragraphs.flat_map(wrapped).flatten().collect();
        let place = |line: usize| [MARGIN, 80.0 + 21.0 * line as f64];
        let mut page = Svg::new(&LIGHT, [WIDTH, place(lines.len())[1] - 10.0]);
        page.text(TITLE, [MARGIN, 38.0], 21.0, Anchor::Start, LIGHT.text);
        for (index, line) in lines.iter().enumerate() {
            page.text(line, place(index), 15.0, Anchor::Start, LIGHT.text);
        }
        export::rasterise(&page.finish(TITLE), scale as f32)
    }

    fn open(&mut self, event_loop: &ActiveEventLoop) -> Result<()> {
        let picture = self.picture(1.0)?;
        let size = LogicalSize::new(picture.width(), picture.height());
        let attributes = Window::default_attributes().with_title(TITLE).with_inner_size(size);
        self.window = Some(event_loop.create_window(attributes.with_resizable(false))?.into());
        Ok(())
    }

    fn draw(&self) -> Result<()> {
        let window = self.window.clone().context("there is no window")?;
        let picture = self.picture(window.scale_factor())?;
        let sides = NonZeroU32::new(picture.width()).zip(NonZeroU32::new(picture.height()));
        let (width, height) = sides.context("the message is empty")?;
        let present = || {
            let context = softbuffer::Context::new(Rc::clone(&window))?;
            let mut surface = softbuffer::Surface::new(&context, window)?;
            surface.resize(width, height)?;
            let mut buffer = surface.buffer_mut()?;
            for (slot, pixel) in buffer.iter_mut().zip(picture.pixels()) {
                *slot = u32::from_be_bytes([0, pixel[0], pixel[1], pixel[2]]);
            }
            buffer.present()
        };
        present().map_err(|error| anyhow!("{error}"))
    }

    fn end_on_error(&mut self, outcome: Result<()>, event_loop: &ActiveEventLoop) {
        if outcome.is_err() {
            self.outcome = outcome;
            event_loop.exit();
        }
    }
}

impl<T: 'static> ApplicationHandler<T> for Message<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        let outcome = self.open(event_loop);
        self.end_on_error(outcome, event_loop);
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        match event {
            // Events of the main window may still be queued.
            _ if self.window.as_ref().is_none_or(|window| window.id() != id) => {}
            WindowEvent::RedrawRequested => self.end_on_error(self.draw(), event_loop),
            WindowEvent::CloseRequested => event_loop.exit(),
            WindowEvent::KeyboardInput { event, .. }
                if event.logical_key == Key::Named(NamedKey::Escape) =>
            {
                event_loop.exit();
            }
            _ => {}
        }
    }
}
