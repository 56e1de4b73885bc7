//! The commands on single runs.

use std::fs;
use std::process::Command;

use rollick::env::{Batch, Native, Values};
use rollick::{Memory, Policy};
use serde_json::Value;

use crate::sandbox::{Sandbox, TRAIN, stderr};

#[test]
fn the_first_command_solves_cart_pole_and_its_policy_works_alone() {
    let sandbox = Sandbox::new();
    let output = sandbox.command("train --env CartPole-v1").output().unwrap();
    assert!(stderr(&output).contains("recipe") && output.stdout.is_empty());

    sandbox.write("copy", sandbox.read("runs/CartPole-v1-ppo-1/policy.safetensors"));
    let score = sandbox.json("eval copy --episodes 100 --seed 7");
    assert_eq!(
        (score["episodes"].as_u64(), score["returns"].as_array().unwrap().len()),
        (Some(100), 100)
    );
    assert!(score["mean_return"].as_f64() >= Some(475.0) && score["std_return"].is_f64());
    assert_eq!(sandbox.json("eval copy --set env.max_episode_steps=7")["mean_return"], 7.0);

    assert_eq!(sandbox.json("train --env CartPole-v1 --steps 1")["run"], "runs/CartPole-v1-ppo-2");
}

#[test]
fn threads_stops_and_the_saved_config_all_give_the_same_run() {
    let sandbox = Sandbox::new();
    let summary = sandbox.json(&format!("{TRAIN} --steps 20k --threads 1 --out one"));
    let keys: Vec<_> = summary.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["run", "steps", "seconds", "steps_per_second", "episodes", "mean_return"]);
    assert_eq!(summary["steps"], 20_480);

    sandbox.run(&format!("{TRAIN} --steps 20k --threads 2 --out two"));
    sandbox.run(&format!("{TRAIN} --steps 20k --threads 5 --out five"));
    sandbox.run("train one/config.toml --out again");
    sandbox.write("dry.toml", sandbox.run(&format!("{TRAIN} --steps 20k --dry-run")));
    sandbox.run("train dry.toml --out dry");
    assert_eq!(
        sandbox.json(&format!("{TRAIN} --steps 20k --until 3000 --out parts"))["steps"],
        4_096
    );
    assert_eq!(sandbox.json("resume parts --until 1e4 --threads 3")["steps"], 10_240);
    sandbox.run("resume parts");

    for run in ["two", "five", "again", "dry", "parts"] {
        sandbox.assert_same_run("one", run);
    }
    assert_eq!(sandbox.json("resume one")["steps"], 20_480);
    assert_eq!(sandbox.json("resume one --steps 30k")["steps"], 30_720);
}

#[test]
fn a_clone_reports_its_loss_and_starts_a_recipe_that_would_normalise() {
    let sandbox = Sandbox::new();
    sandbox.run("train --env Acrobot-v1 --steps 1 --out expert");
    sandbox.run("record expert --episodes 2 --out demos.npz");
    let clone =
        "train --algo bc --env Acrobot-v1 --set algo.dataset=demos.npz --steps 1k --out clone";
    assert!(stderr(&sandbox.command(clone).output().unwrap()).contains(" s: loss "));

    sandbox.run("train --env Acrobot-v1 --steps 1 --set start_from=clone --out heir");
    let normalises = |run: &str| {
        let config = String::from_utf8(sandbox.read(&format!("{run}/config.toml"))).unwrap();
        config.contains("normalize_obs = true")
    };
    assert!(normalises("expert") && !normalises("heir"));
}

#[test]
fn evaluation_flags_each_change_the_episodes() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TRAIN} --steps 1 --out run"));
    let returns = |flags: &str| sandbox.json(&format!("eval run {flags}"))["returns"].clone();

    assert_eq!(returns(""), returns(""));
    assert_eq!(returns("--episodes 70")[3], returns("")[3]);
    assert_ne!(returns("--seed 1"), returns(""));
    assert_eq!(returns("--episodes 1 --set eval.episodes=10"), returns(""));
    assert_ne!(returns("--stochastic"), returns(""));
    sandbox.assert_fails("eval run --env CartPole-v1", 2, "the policy is for");
    sandbox.assert_fails("eval run --set algo.gamma=0.5", 2, "algo.gamma has no effect");
}

#[test]
fn eval_plays_the_runs_eval_env_unless_told_another() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TRAIN} --steps 1 --set eval.env.max_episode_steps=5 --out run"));
    let length =
        |flags| sandbox.json(&format!("eval run --episodes 1 {flags}"))["lengths"][0].clone();
    assert_eq!(length(""), 5);
    assert_eq!(length("--set env.max_episode_steps=7"), 7);
    assert_eq!(length("--env Pendulum-v1"), 200);
}

#[test]
fn bad_input_exits_with_2_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    sandbox.write("typo.toml", "[env]\nid = 'CartPole-v2'\n");
    sandbox.write("wide.toml", [0xff, 0xfe, b'a', 0]);
    sandbox.write("long.toml", "#".repeat(2 << 20));

    sandbox.assert_fails("train", 2, "--env");
    sandbox.assert_fails("train typo.toml", 2, "typo.toml:2: env.id");
    sandbox.assert_fails("train typo.toml", 2, "did you mean \"CartPole-v1\"?");
    sandbox.assert_fails("train wide.toml", 2, "UTF-8");
    sandbox.assert_fails("train long.toml", 2, "1 MiB");
    sandbox.assert_fails("train absent.toml", 2, "absent.toml");
    sandbox.assert_fails("train --env CartPole-v1 --set env.n_envs=1e12", 2, "memory");
    sandbox.assert_fails("train --env CartPole-v1 --set gamma", 2, "KEY=VALUE");
    sandbox.assert_fails("train --env CartPole-v1 --steps 1.5", 2, "whole number");
    sandbox.assert_fails("train --env CartPole-v1 --device gpu:none-such", 2, "or use cpu");
    sandbox.assert_fails("train --env CartPole-v1 --device cuda", 2, "device must be cpu, gpu or");
    sandbox.assert_fails("train --env CartPole-v1 --set algo.max_grad_norm=none", 2, "inf for no");
    sandbox.assert_fails("resume nowhere", 2, "not a run folder");
    sandbox.assert_fails("eval typo.toml", 2, "not a safetensors file");
    assert_eq!(fs::read_dir(&sandbox.0).unwrap().count(), 3);
}

#[test]
fn a_run_is_never_overwritten_and_a_damaged_one_is_never_used() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{TRAIN} --steps 1 --out run"));
    let mut checkpoint = sandbox.read("run/checkpoint.safetensors");
    sandbox.assert_fails("train --env CartPole-v1 --out run", 2, "rollick resume run");
    sandbox.assert_fails("export run --onnx run/checkpoint.safetensors", 2, "not an ONNX model");
    sandbox.assert_fails("export run --c run/checkpoint.safetensors", 2, "left as it is");
    sandbox.assert_fails("export run --onnx both.c --c both.c", 2, "same file");
    let policy = Policy::load(sandbox.path("run")).unwrap();
    assert!(policy.save(sandbox.path("run/checkpoint.safetensors")).unwrap_err().is_bad_input());
    assert_eq!(sandbox.read("run/checkpoint.safetensors"), checkpoint);

    *checkpoint.last_mut().unwrap() ^= 1;
    sandbox.write("run/checkpoint.safetensors", checkpoint);
    let metrics = sandbox.read("run/metrics.jsonl");
    sandbox.assert_fails("resume run", 2, "checksum");
    assert_eq!(sandbox.read("run/metrics.jsonl"), metrics);
}

#[test]
fn a_stopped_run_says_how_to_continue_and_its_total_cannot_fall_below_its_steps() {
    let sandbox = Sandbox::new();
    let mut train = sandbox.command(&format!("{TRAIN} --steps 8k --until 4k --out"));
    assert!(stderr(&train.arg("my run").output().unwrap()).contains("`rollick resume 'my run'`"));

    fs::rename(sandbox.path("my run"), sandbox.path("run")).unwrap();
    let config = sandbox.read("run/config.toml");
    sandbox.assert_fails("resume run --steps 100", 2, "already taken 4096");
    assert_eq!(sandbox.read("run/config.toml"), config);
    assert_eq!(sandbox.json("resume run --steps 6k")["steps"], 6_144);
}

#[test]
fn failures_while_running_exit_with_1() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    sandbox.assert_fails("train --env CartPole-v1 --out file/run", 1, "cannot write file/run");
    sandbox.assert_fails(
        "train --env CartPole-v1 --set algo.learning_rate=1e6 --out run",
        1,
        "diverged",
    );
    sandbox.run("eval run");
}

#[test]
fn the_catalogues_and_the_schema_print() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("list envs").contains("MountainCarContinuous-v0"));
    assert!(sandbox.run("list algos").starts_with("ppo"));
    assert!(sandbox.run("list recipes").contains("Acrobot-v1"));
    let schema: Value = serde_json::from_str(&sandbox.run("schema")).unwrap();
    assert_eq!(schema["properties"]["steps"]["default"], 100_000);
}

#[test]
fn a_policy_leaves_read_plain_numbers_as_it_does_on_a_batch() {
    let sandbox = Sandbox::new();
    sandbox.run("train --env Catch-v0 --algo a2c --steps 1 --set network.memory.size=4 --out run");
    let mut policy = Policy::load(sandbox.path("run")).unwrap();

    let pixels: Vec<_> = (0..70).map(|index| u8::from(index % 9 == 0)).collect();
    let mut numbers: Vec<_> = pixels.iter().map(|&pixel| f32::from(pixel)).collect();
    let (batch, [mut ours, mut theirs]) = (
        Batch::from_leaves(1, vec![Values::Bytes(pixels)]),
        [Memory::default(), Memory::default()],
    );
    let expected = policy.act(&batch, &mut theirs).unwrap().to_vec();
    assert_eq!(policy.act_on(&numbers, &mut ours).unwrap(), expected);
    assert!(ours == theirs && ours.0.iter().any(|&number| number != 0.0));

    numbers[3] = 0.5;
    for (numbers, cause) in [(&numbers[..], "0.5 for a byte"), (&numbers[1..], "69 numbers")] {
        assert!(policy.act_on(numbers, &mut ours).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn every_native_environment_plays_into_a_gif() {
    let sandbox = Sandbox::new();
    for (index, Native { id, .. }) in Native::ALL.iter().enumerate() {
        sandbox.run(&format!("train --env {id} --until 0 --out {index}"));
        sandbox.run(&format!("play {index} --set eval.max_steps=4 --gif episode.gif"));

        let bytes = sandbox.read("episode.gif");
        let frames = gif::Decoder::new(&bytes[..]).unwrap().into_iter().map(Result::unwrap).count();
        assert!((2..=5).contains(&frames), "{id} has {frames} frames");
    }
    sandbox.assert_fails("play 0 --gif 0/policy.safetensors", 2, "must end in .gif");
}

#[cfg(unix)]
mod interruptions {
    use std::io::{BufRead, BufReader};
    use std::process::Child;
    use std::thread::sleep;
    use std::time::Duration;

    use super::*;
    use crate::sandbox::send;

    /// Starts a command, and waits until it is training.
    fn start(sandbox: &Sandbox, arguments: &str) -> Child {
        let mut child = sandbox.command(arguments).spawn().unwrap();
        wait_for(&mut child, "Training");
        child
    }

    fn wait_for(child: &mut Child, words: &str) {
        let mut lines = BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(words)));
    }

    #[test]
    fn a_run_that_is_killed_again_and_again_even_while_saving_ends_the_same() {
        survives_kills(&format!("{TRAIN} --steps 200k"));
    }

    #[test]
    fn so_does_one_with_replay_memory_and_correlated_noise() {
        survives_kills(
            "train --algo rdpg --env Pendulum-v1 --steps 12k --set network.memory.size=8 --set eval={} \
             --set algo.learning_starts=500 --set algo.gradient_steps=2",
        );
    }

    fn survives_kills(train: &str) {
        let sandbox = Sandbox::new();
        let train = format!("{train} --set checkpoint.every_steps=1");
        sandbox.run(&format!("{train} --out whole"));

        for round in 0..12 {
            let mut child = start(
                &sandbox,
                &if round == 0 { format!("{train} --out killed") } else { "resume killed".into() },
            );
            sleep(Duration::from_millis(5 + 3 * round));
            child.kill().unwrap();
            child.wait().unwrap();
        }
        sandbox.run("resume killed");
        sandbox.assert_same_run("whole", "killed");
    }

    #[test]
    fn ctrl_c_saves_and_exits_with_130() {
        let sandbox = Sandbox::new();
        let child = start(&sandbox, &format!("{TRAIN} --steps 1e9 --out stopped --json"));
        sleep(Duration::from_millis(50));
        send("INT", &child);

        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        let reached =
            serde_json::from_slice::<Value>(&output.stdout).unwrap()["steps"].as_u64().unwrap();
        assert_eq!(sandbox.json("resume stopped --until 0")["steps"], reached);

        sandbox.run(&format!("resume stopped --until {}", reached + 10_000));
        sandbox.run(&format!("{TRAIN} --steps 1e9 --until {} --out whole", reached + 10_000));
        sandbox.assert_same_run("whole", "stopped");
    }

    #[test]
    fn a_second_ctrl_c_abandons_a_long_update() {
        let sandbox = Sandbox::new();
        let mut child = start(
            &sandbox,
            &format!("{TRAIN} --set algo.n_epochs=10000 --set algo.n_steps=2000 --out run"),
        );
        sleep(Duration::from_millis(200));
        send("INT", &child);
        wait_for(&mut child, "Ctrl-C again");
        send("INT", &child);

        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(sandbox.json("resume run --until 0")["steps"], 0);
    }

    #[test]
    fn a_failed_write_names_its_file_and_leaves_the_last_checkpoint_whole() {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("{TRAIN} --steps 20k --out whole"));
        sandbox.run(&format!("{TRAIN} --steps 20k --until 4096 --out full"));
        let checkpoint = sandbox.read("full/checkpoint.safetensors");

        // A file size limit fails a write part-way, as a full disk does: it lets a policy through
        // but not a checkpoint, which is three times as large.
        let script = format!(
            "trap '' XFSZ; ulimit -f 64; exec '{}' resume full",
            env!("CARGO_BIN_EXE_rollick")
        );
        let output =
            Command::new("bash").args(["-c", &script]).current_dir(&sandbox.0).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(
            stderr(&output).contains("full/checkpoint.safetensors: File too large"),
            "{}",
            stderr(&output)
        );
        assert_eq!(sandbox.read("full/checkpoint.safetensors"), checkpoint);

        sandbox.run("resume full");
        sandbox.assert_same_run("whole", "full");
    }
}
