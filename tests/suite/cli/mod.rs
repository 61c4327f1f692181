//! The `hitmeter` command, as a real process.

mod article;
mod command;
mod count;
mod doctor;
mod import_lines;
mod import_once;
mod logs;
mod private_stores;
mod site_and_key;
mod start;
