//! Saving a run, and taking it up again.

use std::path::Path;
use std::time::Instant;

use rollick_env::Native;
use rollick_state::{State, StateError, write_atomically};

use super::agent::{Agent, INHERITED_SAMPLES, Scores};
use super::changes::{SHAPE_THE_LEARNING, ensure_state_fits, ensure_unchanged};
use super::checkpoint_timer::CheckpointTimer;
use super::design::Design;
use super::environments::Environments;
use super::folder::{self, CHECKPOINT, CONFIG, RunFolder, TIMINGS, TRACE};
use super::hardware::ensure_working;
use super::lock::FolderLock;
use super::saved::NOTES;
use crate::config::{Algo, Config, Device, EvalConfig};
use crate::experience::REPLAY;
use crate::imitation::Dataset;
use crate::learning::Checksum;
use crate::network::variables;
use crate::policy::{POLICY, Saved, WRAPPERS};
use crate::settings::{Settings, Source, check};
use crate::train::UpdateStage;
use crate::{Error, Result};

impl Agent {
    /// Starts recording to a folder that holds no run yet.
    pub fn record_to(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        // The checkpoint comes first, so that a folder with any of a run's files can be resumed.
        let lock = folder::lock_vacant(folder.as_ref())?;
        self.scores.best = f64::NAN;
        self.write_checkpoint(&lock.path)?;
        self.attach(lock)
    }

    /// Goes on recording in the folder from whose checkpoint this agent was just restored.
    pub fn continue_in(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        // Saving at once keeps the checkpoint and `config.toml` alike if settings were changed.
        self.attach(FolderLock::new(folder.as_ref())?)?;
        self.checkpoint()
    }

    /// Continues the run in `folder` from its checkpoint, with `changes` laid over its
    /// `config.toml`. Only settings that leave learning alone may differ from the checkpoint's.
    ///
    /// ```
    /// # use rollick::{Agent, NativeEnvironments, Settings};
    /// # let folder = tempfile::tempdir().unwrap();
    /// let settings = Settings::from_toml("steps = 4096\nenv.id = 'CartPole-v1'", "ppo.toml")?;
    /// let mut agent = Agent::new(settings.resolve()?, &mut NativeEnvironments)?;
    /// agent.record_to(&folder)?;
    /// agent.update()?;
    /// agent.checkpoint()?;
    /// drop(agent);
    ///
    /// let mut agent = Agent::resume(&folder, Settings::default(), &mut NativeEnvironments)?;
    /// assert_eq!(agent.steps(), 2048);
    /// agent.train()?;
    /// # Ok::<(), rollick::Error>(())
    /// ```
    pub fn resume(
        folder: impl AsRef<Path>,
        changes: Settings,
        environments: &mut dyn Environments,
    ) -> Result<Self> {
        let folder = folder.as_ref();
        if !folder.join(CHECKPOINT).is_file() {
            return Err(Error::unreadable(
                folder,
                format_args!("it is not a run folder with a {CHECKPOINT}"),
            ));
        }

        let lock = FolderLock::new(folder)?;
        let saved = Saved::checkpoint_at(folder)?;
        let (stored, file) = (saved.config()?, folder.join(CONFIG));
        let mut settings =
            if file.exists() { Settings::from_file(&file)? } else { Settings::from(&stored) };
        let named = changes.keys();
        if stored.env.source == Source::Given && changes.get("env.id").is_some() {
            // An object was never the native version of its id.
            let has_native = Native::find(&stored.env.id).is_some();
            settings.set("env.source", if has_native { "gymnasium" } else { "auto" })?;
        }
        settings.merge(changes);

        let mut config = settings.resolve()?;
        config.keep_choices(&stored);
        config.ensure_safe_to_load(|key| named.iter().any(|own| own == key))?;
        let unchanged = ensure_unchanged(
            &relocated(&stored, &config),
            &config,
            SHAPE_THE_LEARNING,
            "when resuming",
        );
        unchanged.map_err(|error| settings.locate(error))?;
        let taken = saved.steps()?;
        let problem = format_args!("is the run's total, and it has already taken {taken}");
        check::that(config.steps >= stored.steps.min(taken), "steps", problem)?;

        let mut agent = Self::reopen(&saved, config, environments)?;
        agent.learner.dataset().map_or(Ok(()), Dataset::load)?;
        agent.attach(lock)?;
        Ok(agent)
    }

    /// Takes up a checkpoint under `config`, without a run folder.
    ///
    /// With the checkpoint's own config, training continues bit for bit. Under another seed or
    /// environment it keeps what was learned, and starts new episodes.
    pub fn restore(
        saved: &Saved,
        config: Config,
        environments: &mut dyn Environments,
    ) -> Result<Self> {
        let [before, after] = [&saved.config()?, &config].map(Settings::from);
        let mut agent = Self::reopen(saved, config, environments)?;
        agent.accept_other_files(|key| before.get(key) != after.get(key));
        Ok(agent)
    }

    /// Lets the dataset and the teacher have other contents than before, if their keys are named.
    #[doc(hidden)]
    pub fn accept_other_files(&mut self, is_named: impl Fn(&str) -> bool) {
        if let Some(dataset) = self.learner.dataset().filter(|_| is_named("algo.dataset")) {
            dataset.checksum = Checksum::default();
        }
        if let Some(teacher) = self.learner.teacher().filter(|_| is_named("advice.teacher")) {
            teacher.checksum = Checksum::default();
        }
    }

    pub(super) fn reopen(
        saved: &Saved,
        mut config: Config,
        environments: &mut dyn Environments,
    ) -> Result<Self> {
        let stored = saved.config()?;
        config.keep_choices(&stored);
        ensure_unchanged(&stored, &config, &["algo.name", "algo.label"], "for a trained agent")?;
        let design = Design::of_saved(saved, config, environments)?;
        let has_replay = !saved.state().child("learner").child(REPLAY).is_empty();
        ensure_state_fits(&stored, &design.config, has_replay)?;

        let mut agent = Self::allocate(design, environments)?;
        agent.policy.design.spec.keep_masks_of(saved.spec());
        let mut state = saved.state();
        if stored.env.normalize_leaves != agent.config.env.normalize_leaves {
            agent.replace_statistics(&mut state);
        }
        agent.load_state(&state, &stored).map_err(|error| saved.fault(error))?;
        Ok(agent)
    }

    /// Brings the run folder's checkpoint and policy up to date, if there is a run folder.
    pub fn checkpoint(&mut self) -> Result<()> {
        let Some(folder) = &mut self.folder else { return Ok(()) };
        let started = Instant::now();
        folder.relock()?;
        let path = folder.file("")?;
        folder.sync()?;
        self.write_checkpoint(&path)?;
        self.write_diagnostics(&path)?;
        self.timer = CheckpointTimer::after_saving(started);
        Ok(())
    }

    /// Lets another process take up the run folder. If none does, this agent can carry on in it.
    #[doc(hidden)]
    pub fn release_folder(&mut self) -> Result<()> {
        self.folder.as_mut().map_or(Ok(()), RunFolder::release)
    }

    /// Writes a checkpoint: all that continuing needs. It replaces only another checkpoint.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(&Saved::destination(path.as_ref(), true)?, self.learner.save())
    }

    /// Like [`Agent::save`], but any replay is left out. Training on then starts by refilling it.
    pub fn save_without_replay(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut learner = self.learner.save();
        learner.remove_child(REPLAY);
        self.save_with(&Saved::destination(path.as_ref(), true)?, learner)
    }

    fn save_with(&self, path: &Path, learner: State<'_>) -> Result<()> {
        if self.has_diverged {
            return Err(Error::diverged("nothing is saved, so that the last checkpoint stands"));
        }

        let mut state = variables::save(&self.blueprint, &*self.executor);
        ensure_working(&*self.executor)?;
        self.modules.save(&mut state, self.config.env.chooses_scaling);
        state.put_child("learner", learner);
        state.put_child("collector", self.collector.save(self.stage == UpdateStage::Begin)?);
        state.put_child(WRAPPERS, self.wrapper_statistics()?);
        state.put_one("eval.latest", self.scores.latest);
        state.put_one("eval.best", self.scores.best);
        if self.config.stop.patience.is_some() {
            state.put_one("eval.since_best", self.scores.since_best);
        }
        if !self.notes.is_empty() {
            state.put(NOTES, &self.notes);
        }

        // A checkpoint opens on any machine, says nothing of the program's objects, and sends
        // nothing to its author's account.
        let mut config =
            Config { threads: None, device: Device::Cpu, fingerprint: None, ..self.config.clone() };
        config.log.wandb = None;
        Saved::write(path, &self.policy.design.spec, Some(config.to_toml()), &state)
    }

    fn write_checkpoint(&mut self, folder: &Path) -> Result<()> {
        self.save_with(&folder.join(CHECKPOINT), self.learner.save())?;
        self.refresh_policy()?;
        self.policy.write(&folder.join(POLICY))
    }

    fn write_diagnostics(&self, folder: &Path) -> Result<()> {
        let files = [(TIMINGS, self.timings()), (TRACE, self.collector.timeline.trace())];
        files.into_iter().filter_map(|(name, text)| Some((folder.join(name), text?))).try_for_each(
            |(path, text)| write_atomically(&path, text.as_bytes()).map_err(Error::writing(&path)),
        )
    }

    fn attach(&mut self, lock: FolderLock) -> Result<()> {
        self.folder = Some(RunFolder::open(lock, &self.config, self.steps())?);
        self.row = None;
        self.collector.episodes.unlogged = self.config.log.episodes.then(Vec::new);
        Ok(())
    }

    /// Gives a checkpoint's state the statistics of this agent's leaves, which change nothing yet.
    fn replace_statistics(&mut self, state: &mut State<'_>) {
        self.collector.statistics.start_neutral(&mut *self.executor, INHERITED_SAMPLES);
        let variables = self.variables();
        let parts = [
            ("normalizer.obs", variables.child("normalizer.obs")),
            ("collector.statistics", self.collector.statistics.save()),
        ];
        for (name, part) in parts {
            state.remove_child(name);
            state.put_child(name, part.into_owned());
        }
    }

    fn load_state(&mut self, state: &State<'_>, stored: &Config) -> Result<(), StateError> {
        let (learner, collector) = (state.child("learner"), state.child("collector"));
        variables::restore(&self.blueprint, &mut *self.executor, state)?;
        self.learner.restore(&learner)?;
        self.collector.restore(&collector)?;
        self.collector.wrapper_statistics = Some(state.child(WRAPPERS).into_owned());

        if stored.seed == self.config.seed {
            self.learner.restore_streams(&learner)?;
        }
        if stored.seed == self.config.seed && stored.env.can_continue_as(&self.config.env) {
            self.collector.restore_open_episodes(&collector)?;
            self.scores = Scores {
                latest: state.get_one("eval.latest")?,
                best: state.get_one("eval.best")?,
                since_best: state.count("eval.since_best").unwrap_or(0),
            };
        }

        let episodes =
            |config: &Config| config.eval.clone().map(|eval| EvalConfig { every_steps: 0, ..eval });
        if episodes(stored) != episodes(&self.config) {
            self.scores.best = f64::NAN;
        }
        Ok(())
    }
}

/// The stored settings, with the dataset and the environment where `config` says that they are now.
/// A checksum and a replay then tell whether they are the same.
fn relocated(stored: &Config, config: &Config) -> Config {
    let mut stored = stored.clone();
    if let (Algo::Bc(stored), Algo::Bc(now)) = (&mut stored.algo, &config.algo) {
        stored.dataset.clone_from(&now.dataset);
    }
    if stored.env.can_continue_as(&config.env) {
        stored.env = stored.env.named_as(&config.env);
    }
    stored
}
