//! Running a server: starting it, its limits, its backups and its failures.

mod backups;
mod crashes;
mod faults;
mod limits;
mod operations;
mod rescue;
mod services;
mod starting;
