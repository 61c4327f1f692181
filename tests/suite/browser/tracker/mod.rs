//! The tracker on a site.

mod unseen;
mod views;
