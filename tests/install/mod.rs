//! Installing and updating, and everything that may stop it.

mod adopt;
mod dependencies;
mod escalation;
mod hostile_repository;
mod installing;
mod lockfile;
mod lockfile_edits;
mod plans;
mod policy;
mod real_disks;
mod tampering;
mod trust;
mod unsigned;
