//! `/stats/query` and `/stats/funnel`, and the events and visits that they read.

mod agreement;
mod calendar;
mod deeds;
mod draw;
mod events;
mod heavy;
mod ignoring;
mod model;
mod privacy;
mod questions;
mod requests;
mod retention;
mod row;
mod sender;
mod story;
mod strangers;
mod visits;
