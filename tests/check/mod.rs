//! Looking at what is installed.

mod audit;
