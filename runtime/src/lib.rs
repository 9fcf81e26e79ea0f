//! What an agent does with skills on disk.
