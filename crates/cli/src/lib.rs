//! The `rollick` command line, as a library that any source of environments can drive.

mod arguments;
mod console;
mod eval;
mod interrupt;
mod list;
mod progress;
mod train;

use std::ffi::OsString;

use clap::Parser;
use rollick::{Choice, Environments, Policy, Result};

use arguments::{Command, Export, Record};

/// How a command ended, as its exit status.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Interrupted = 130,
}

/// Runs one command, whose first argument is the program's name, and returns its exit status.
pub fn run(
    arguments: impl IntoIterator<Item = OsString>,
    environments: &mut dyn Environments,
) -> u8 {
    let status = match Command::try_parse_from(arguments) {
        Ok(command) => execute(command, environments).unwrap_or_else(|error| {
            console::note(format_args!("error: {error}"));
            if error.is_bad_input() { Status::BadInput } else { Status::Failed }
        }),
        Err(usage) => {
            _ = usage.print();
            if usage.use_stderr() { Status::BadInput } else { Status::Done }
        }
    };
    status as u8
}

fn execute(command: Command, environments: &mut dyn Environments) -> Result<Status> {
    match command {
        Command::Train(arguments) => train::train(arguments, environments),
        Command::Resume(arguments) => train::resume(arguments, environments),
        Command::Eval(arguments) => eval::eval(arguments, None, environments),
        Command::Record(Record { eval, out }) => eval::eval(eval, Some(out), environments),
        Command::Export(Export { policy, onnx, task, latent }) => {
            let policy = Policy::load(policy)?;
            let choice = task.map(Choice::Task).or(latent.as_deref().map(Choice::Latent));
            let chosen = choice.map(|choice| policy.choose(choice)).transpose()?;
            chosen.unwrap_or(policy).export_onnx(onnx).map(|()| Status::Done)
        }
        Command::List { what } => console::answer(list::list(what)),
        Command::Schema => console::answer(format_args!("{:#}", rollick::config::schema())),
    }
}
