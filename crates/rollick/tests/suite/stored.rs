//! Runs that earlier releases stored still open whole, score as they did, and resume.
//!
//! The files under `tests/stored` are never rewritten. A new format gets a folder beside the last.

use std::fs;
use std::path::{Path, PathBuf};

use rollick::{Agent, Finish, NativeEnvironments, Policy, Saved, Settings};
use rollick_state::{Archive, FORMAT_VERSION};
use serde_json::Value;

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn runs_of(format: u32) -> impl Iterator<Item = PathBuf> {
    entries(format!("tests/stored/format-{format}"))
}

fn runs() -> impl Iterator<Item = PathBuf> {
    (1..=FORMAT_VERSION).flat_map(runs_of)
}

fn restored(run: &Path) -> Agent {
    let saved = Saved::checkpoint_at(run).unwrap();
    Agent::restore(&saved, saved.config().unwrap(), &mut NativeEnvironments).unwrap()
}

fn log(run: &Path) -> Vec<Value> {
    let text = fs::read_to_string(run.join("metrics.jsonl")).unwrap();
    text.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
}

#[test]
fn every_algorithm_has_a_run_in_the_current_format() {
    let mut stored: Vec<_> =
        runs_of(FORMAT_VERSION).map(|run| Policy::load(run).unwrap().algo().to_owned()).collect();
    let mut known: Vec<_> = rollick::config::Algo::ALL.iter().map(|&(name, _)| name).collect();
    stored.sort();
    stored.dedup();
    known.sort();
    assert_eq!(stored, known);
}

#[test]
fn a_stored_policy_scores_what_its_run_logged() {
    for run in runs() {
        let logged = log(&run).last().unwrap()["eval/mean_reward"].as_f64().unwrap();
        let mut agent = restored(&run);
        let score = agent.score(&mut NativeEnvironments).unwrap().mean_return();
        // Another processor rounds differently.
        assert!((score - logged).abs() <= 1e-3 * logged.abs(), "{run:?}: {score}, not {logged}");

        assert!(Policy::load(&run).unwrap().parameters().eq(agent.policy().parameters()));
        Policy::load(run.join("best.safetensors")).unwrap();
    }
}

#[test]
fn nothing_in_a_stored_checkpoint_is_lost_on_opening_it() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy");
    for run in runs() {
        restored(&run).save(&copy).unwrap();
        let [before, after] =
            [&run.join("checkpoint.safetensors"), &copy].map(|path| Archive::read(path).unwrap());

        // A later format may add arrays.
        let (before, mut kept) = (before.state(), after.state());
        for added in after.state().names().filter(|&name| before.names().all(|own| own != name)) {
            kept.remove_child(added);
        }
        assert!(before == kept, "{run:?}");
    }
}

#[test]
fn a_stored_run_resumes_to_its_end_and_keeps_its_log() {
    for run in runs() {
        let copy = tempfile::tempdir().unwrap();
        for file in entries(&run) {
            fs::copy(&file, copy.path().join(file.file_name().unwrap())).unwrap();
        }

        let mut agent = Agent::resume(&copy, Settings::default(), &mut NativeEnvironments).unwrap();
        assert_eq!(agent.train().unwrap(), Finish::Steps);
        let (before, after) = (log(&run), log(copy.path()));
        assert!(after.starts_with(&before) && after.len() > before.len(), "{run:?}");
    }
}

#[test]
fn a_damaged_graph_is_refused_by_its_fault() {
    const GRAPH: &str = "module.policy.actor.encoder.0.graph";
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = Path::new("tests/stored/format-2/module/checkpoint.safetensors");
    let archive = Archive::read(path).unwrap();
    let graph = String::from_utf8(archive.state().bytes(GRAPH).unwrap().into()).unwrap();

    for (damaged, fault) in [
        (graph[..graph.len() / 2].into(), "EOF"),
        (graph.replacen("sin", "sine", 1), "sine"),
        (graph.replacen("[12]", "[12000000000]", 1), "the limit is"),
        (graph.clone() + &" ".repeat(1 << 24), "the limit is"),
    ] {
        let mut state = archive.state();
        state.remove_child(GRAPH);
        state.put(GRAPH, damaged.into_bytes());
        Archive::write(file.path(), archive.description(), &state).unwrap();

        let error = Policy::load(&file).err().unwrap().to_string();
        assert!(error.contains("stored graph is unusable") && error.contains(fault), "{error}");
    }
}

#[test]
fn a_counter_at_its_largest_is_refused_or_does_no_harm() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut refusals = Vec::new();
    for run in runs_of(FORMAT_VERSION) {
        let archive = Archive::read(&run.join("checkpoint.safetensors")).unwrap();
        let whole = archive.state();
        for (name, len) in
            whole.names().filter_map(|name| Some((name, whole.len_of::<u64>(name).ok()?)))
        {
            let mut state = archive.state();
            state.remove_child(name);
            state.put(name, vec![u64::MAX; len]);
            Archive::write(file.path(), archive.description(), &state).unwrap();

            // An overflow would panic here, since tests are built with that check.
            let saved = Saved::checkpoint_at(&file).unwrap();
            let agent = Agent::restore(&saved, saved.config().unwrap(), &mut NativeEnvironments);
            refusals.extend(agent.and_then(|mut agent| agent.update()).err());
        }
    }
    let expected = "collector.episodes.count\" is out of range";
    assert!(refusals.iter().any(|error| error.to_string().contains(expected)), "{refusals:?}");
}
