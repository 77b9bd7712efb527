//! The window alone. On Windows it opens no console, and so cannot serve as the command line.
#![windows_subsystem = "windows"]

include!("../main.rs");
