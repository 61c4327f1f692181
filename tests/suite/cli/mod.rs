//! The `hitmeter` command, as a real process.

mod article;
pub mod command;
mod count;
mod damaged_stores;
mod doctor;
mod hosted_postgres;
mod import_lines;
mod import_once;
pub mod logs;
mod private_stores;
mod site_and_key;
mod start;
