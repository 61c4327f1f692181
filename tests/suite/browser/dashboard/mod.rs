//! The dashboard.

mod figures;
mod sign_in;
