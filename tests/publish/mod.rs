//! Writing, publishing and importing skills.

mod authoring;
mod import;
mod lifecycle;
mod publishing;
mod real_folders;
mod signing;
mod upstreams;
