//! Seeds and grids.

use std::fs;

use crate::sandbox::{Sandbox, TRAIN, stderr};

#[test]
fn each_run_of_a_grid_equals_that_run_alone() {
    let sandbox = Sandbox::new();
    let train = format!("{TRAIN} --steps 4k");
    let grid = "--grid network.hidden=[8,8],[16] --grid algo.gamma=0.9,0.99 --seeds 3..5";
    let result = sandbox.json(&format!("{train} {grid} --out grid"));
    assert_eq!(result["runs"].as_array().unwrap().len(), 8);

    for (point, settings) in [
        ("network.hidden=_8,8_,algo.gamma=0.99/seed-3", "[8,8] --set algo.gamma=0.99 --seed 3"),
        ("network.hidden=_16_,algo.gamma=0.9/seed-4", "[16] --set algo.gamma=0.9 --seed 4"),
    ] {
        sandbox.run(&format!("{train} --set network.hidden={settings} --out alone/{point}"));
        sandbox.assert_same_run(&format!("grid/{point}"), &format!("alone/{point}"));
        for file in ["config.toml", "checkpoint.safetensors"] {
            let [ours, alone] =
                ["grid", "alone"].map(|top| sandbox.read(&format!("{top}/{point}/{file}")));
            assert!(ours == alone, "{file}");
        }
    }
    assert_eq!(sandbox.run("report grid").matches("algo.gamma=").count(), 4);
}

#[test]
fn the_same_command_finishes_only_what_is_unfinished() {
    let sandbox = Sandbox::new();
    let train = format!("{TRAIN} --steps 8k");
    sandbox.run(&format!("{train} --seed 0 --out batch/seed-0"));
    let stopped =
        sandbox.command(&format!("{train} --seeds 1..2 --until 2k --out batch")).output().unwrap();
    assert!(stopped.status.success() && stderr(&stopped).contains("0 of 1 runs are done"));

    let times = || {
        let files = fs::read_dir(sandbox.path("batch/seed-0")).unwrap().map(Result::unwrap);
        files.map(|file| file.metadata().unwrap().modified().unwrap()).collect::<Vec<_>>()
    };
    let before = times();
    sandbox.run(&format!("{train} --seeds 0..=2 --out batch"));
    assert_eq!(times(), before);

    sandbox.run(&format!("{train} --seeds 0..3 --jobs 1 --out whole"));
    for seed in 0..3 {
        sandbox.assert_same_run(&format!("batch/seed-{seed}"), &format!("whole/seed-{seed}"));
    }

    // As if a kill had come between the last checkpoint and its policy.
    sandbox
        .write("batch/seed-1/policy.safetensors", sandbox.read("batch/seed-2/policy.safetensors"));
    sandbox.run(&format!("{train} --seeds 0..3 --out batch"));
    sandbox.assert_same_run("batch/seed-1", "whole/seed-1");

    let changed = format!("{train} --seeds 0..3 --set algo.gamma=0.5 --out batch");
    sandbox.assert_fails(&changed, 2, "algo.gamma cannot change");
    assert_eq!(times(), before);
}

#[test]
fn a_failed_run_is_reported_and_stops_no_other() {
    let sandbox = Sandbox::new();
    let train =
        format!("{TRAIN} --steps 4k --grid algo.learning_rate=1e9,1e-3 --jobs 1 --out batch");
    let output = sandbox.command(&train).output().unwrap();

    assert_eq!(output.status.code(), Some(1));
    assert!(
        stderr(&output).contains("1e9/seed-0 failed: training diverged"),
        "{}",
        stderr(&output)
    );
    assert_eq!(
        sandbox.json("resume batch/algo.learning_rate=1e-3/seed-0 --until 0")["steps"],
        4_096
    );
}

#[test]
fn a_bad_batch_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    for (flags, cause) in [
        ("--seeds 5", "such as 3..6"),
        ("--seeds 4..4", "not empty"),
        ("--seeds 0..1e15", "at most 10000 runs"),
        ("--seeds 0..2 --seed 1", "cannot be used with"),
        ("--jobs 2", "--seeds"),
        ("--grid algo.gamma", "KEY=VALUE,VALUE"),
        ("--grid algo.gamma=0.9,2", "algo.gamma must be"),
        ("--grid algo.gamma=0.9,0.9", "would share the folder"),
        ("--grid algo.gamma=0.9 --grid ALGO.gamma=0.8", "twice"),
        ("--grid network.hidden=[8,8", "not closed"),
        ("--grid algo.n_epochs=1,3", "both set and in --grid"),
        ("--grid seed=1,2", "--seeds"),
        ("--cluster tcp://127.0.0.1:8786", "rollick[cluster]"),
    ] {
        sandbox.assert_fails(&format!("{TRAIN} {flags}"), 2, cause);
    }
    sandbox.assert_fails("tune --env CartPole-v1 --trials 2", 2, "rollick[tune]");
    assert!(!sandbox.path("runs").exists());
}

#[cfg(unix)]
#[test]
fn a_batch_that_is_interrupted_or_killed_leaves_no_process_and_loses_nothing() {
    use std::time::Duration;

    for signal in ["INT", "KILL"] {
        let sandbox = Sandbox::new();
        let train = format!("{TRAIN} --steps 1e9 --seeds 0..3 --jobs 2");
        let child = sandbox.command(&format!("{train} --out batch")).spawn().unwrap();
        let best = |seed| sandbox.path(&format!("batch/seed-{seed}/best.safetensors"));
        while !(best(0).exists() && best(1).exists()) {
            std::thread::sleep(Duration::from_millis(10));
        }

        crate::sandbox::send(signal, &child);
        let status = child.wait_with_output().unwrap().status.code();
        assert_eq!(status, (signal == "INT").then_some(130));

        // A job holds its folder's lock until it has saved and left.
        for seed in 0..2 {
            fs::File::open(sandbox.path(&format!("batch/seed-{seed}/.lock")))
                .unwrap()
                .lock()
                .unwrap();
            let steps =
                sandbox.json(&format!("resume batch/seed-{seed} --until 0"))["steps"].as_u64();
            assert!(steps >= Some(8_192));
        }
        assert!(!sandbox.path("batch/seed-2").exists());
    }
}
