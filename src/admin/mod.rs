//! The routes by which sites, keys and jobs are administered.

pub mod address;
pub mod jobs;
pub mod keys;
pub mod sites;
