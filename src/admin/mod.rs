//! The routes by which sites, keys and jobs are administered.

pub mod address;
pub mod intake;
pub mod jobs;
pub mod keys;
pub mod site_changes;
pub mod sites;
