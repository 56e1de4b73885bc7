//! The `rollick` command line, as a library that the binary and the Python package share.

mod animation;
mod arguments;
mod batch;
mod console;
mod eval;
mod export;
mod grid;
mod host;
mod interrupt;
mod list;
mod play;
mod progress;
mod report;
mod settings;
mod status;
mod train;
mod tune;

use std::ffi::OsString;

use clap::Parser;
use rollick::Result;

pub use arguments::Import;
pub use host::{Binary, Cluster, Host, OpenStudy, Study, Trial, TrialEnd};

use arguments::{Command, Record, Train};
use status::Status;

/// Runs one command, whose first argument is the program's name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>, host: &mut dyn Host) -> u8 {
    let status = match Command::try_parse_from(arguments) {
        Ok(command) => execute(command, host).unwrap_or_else(|error| {
            console::note(format_args!("error: {error}"));
            if error.is_bad_input() { Status::BadInput } else { Status::Failed }
        }),
        Err(usage) => {
            _ = usage.print();
            if usage.use_stderr() { Status::BadInput } else { Status::Done }
        }
    };
    match status {
        Status::Done => 0,
        Status::Failed => 1,
        Status::BadInput => 2,
        Status::Interrupted => interrupt::exit_status(),
    }
}

fn execute(command: Command, host: &mut dyn Host) -> Result<Status> {
    console::reserve_standard_output();
    match command {
        Command::Train(arguments) => train(arguments, host),
        Command::Resume(arguments) => {
            arguments.cluster.iter().try_for_each(|address| host.step_copies_on(address))?;
            train::resume(arguments, host.environments())
        }
        Command::Eval(arguments) => eval::eval(arguments, None, host.environments()),
        Command::Play(arguments) => play::play(arguments, host.environments()),
        Command::Record(Record { eval, out }) => eval::eval(eval, Some(out), host.environments()),
        Command::Export(arguments) => export::export(arguments),
        Command::Import(arguments) => console::print_result(host.import(&arguments)?),
        Command::Report(arguments) => report::report(arguments),
        Command::Tune(arguments) => tune::tune(arguments, host),
        Command::Job { folder } => batch::job::job(&folder, host.environments()),
        Command::List { what } => console::print_result(list::list(what)),
        Command::Schema => console::print_result(format_args!("{:#}", rollick::config::schema())),
    }
}

/// A cluster gets whole runs, unless there is just one and its environment is Python's.
fn train(arguments: Train, host: &mut dyn Host) -> Result<Status> {
    if arguments.is_a_batch() {
        return batch::train(arguments, host);
    }
    if let Some(address) = &arguments.parallelism.cluster {
        let env = arguments.task.settings(&arguments.run_flags.changes, &[])?.resolve()?.env;
        if env.native().is_some() || env.is_library() {
            return batch::train(arguments, host);
        }
        host.step_copies_on(address)?;
    }
    train::train(arguments, host.environments())
}
