//! A scratch folder in which commands are run.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// Batches large enough that several threads really share them.
pub const TRAIN: &str = "train --env Pendulum-v1 --set env.n_envs=64 --set algo.n_steps=32 --set algo.batch_size=1024 \
    --set algo.n_epochs=2 --set env.normalize_obs=true --set eval.every_steps=8192";

pub struct Sandbox(pub TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rollick"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Runs a command that must succeed, and returns what it printed.
    pub fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    pub fn assert_fails(&self, arguments: &str, status: i32, cause: &str) {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {}", stderr(&output));
        assert!(
            stderr(&output).contains(cause) && output.stdout.is_empty(),
            "{arguments}: {}",
            stderr(&output)
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn assert_same_run(&self, a: &str, b: &str) {
        let timeless = |run: &str| {
            let metrics = String::from_utf8(self.read(&format!("{run}/metrics.jsonl"))).unwrap();
            metrics
                .lines()
                .map(|row| row.split("\"time/").next().unwrap().to_owned())
                .collect::<Vec<_>>()
        };
        assert_eq!(timeless(a), timeless(b));
        for file in ["policy.safetensors", "best.safetensors"] {
            assert!(
                self.read(&format!("{a}/{file}")) == self.read(&format!("{b}/{file}")),
                "{file} of {a} and {b}"
            );
        }
    }
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[cfg(unix)]
pub fn send(signal: &str, child: &std::process::Child) {
    let kill = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}
