//! The `rollick` command as a user runs it.

mod batches;
mod commands;
mod sandbox;
