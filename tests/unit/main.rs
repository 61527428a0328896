//! Planning, queries, assembly and the stored formats, with no service at all.

mod assembly;
mod catalog;
mod formats;
mod planning;
mod queries;
