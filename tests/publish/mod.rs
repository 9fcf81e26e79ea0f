//! Writing, publishing and importing skills.

mod authoring;
mod import;
mod publishing;
mod signing;
